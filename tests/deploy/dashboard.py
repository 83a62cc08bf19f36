"""The dashboard's queries, as Grafana would send them."""

import json
import string

from tests.deploy.programs import DEPLOY

DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())


def queries(**variables):
    """By the panel's title and the series' legend."""
    found = {
        (panel["title"], target["legendFormat"]): target["expr"]
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", ())
    }
    found |= {("annotation", a["name"]): a["expr"] for a in DASHBOARD["annotations"]["list"]}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
            found["variable", label] = (
                f"count by ({label}) ({series}) unless on ({label}) vector(0)"
            )
    return {name: string.Template(text).substitute(variables) for name, text in found.items()}
