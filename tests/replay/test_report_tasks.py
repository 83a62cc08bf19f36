"""The report and the pushed metrics of every other task, through the command."""

import json

import numpy as np
import pandas as pd
import pytest

from streamconf.cli.app import main
from tests.deploy.programs import get, promtool, pushgateway
from tests.metrics.reading import Scrape
from tests.replay.test_report import Page

ROWS = 1500


@pytest.fixture
def replay(tmp_path, capsys):
    def run(toml, columns, *more):
        data, config, page = (tmp_path / name for name in ("data.csv", "config.toml", "page.html"))
        pd.DataFrame(columns | {"key": ["a", "b"] * (ROWS // 2)}).to_csv(data, index=False)
        config.write_text(toml)
        with pushgateway(tmp_path) as gateway:
            options = ["--config", config, "--report", page, "--push-gateway", gateway, *more]
            with pytest.raises(SystemExit, match=r"^0$"):
                main(["replay", *map(str, [data, "--json", *options])])
            pushed = [line for line in get(f"{gateway}/metrics").splitlines() if "_" in line]
        text = "".join(f"{line}\n" for line in pushed if "streamconf_" in line)
        promtool("check", "metrics", text=text)
        summary = json.loads(capsys.readouterr().out)
        return summary, Page(page.read_text(encoding="utf-8")), Scrape(text)

    return run


def test_classification_has_set_sizes_and_no_band(replay):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.4] * 3, ROWS)
    columns = {f"p_{name}": chances[:, place] for place, name in enumerate("xyz")}
    columns["y"] = [rng.choice(list("xyz"), p=row) for row in chances]
    summary, page, scrape = replay('task = "classification"', columns, "--report-feature", "y")

    assert page.texts["h2"][:3] == ["Rolling coverage", "Set size", "P-values"]
    assert {"Coverage by set size", "Coverage by y"} < set(page.texts["h2"])
    assert page.row("z")[0] == str(columns["y"].count("z"))
    (level,) = summary["levels"]
    assert scrape("covered_total") == level["covered"]
    assert scrape("set_size_sum") / scrape("set_size_count") == pytest.approx(level["mean_size"])
    assert len(scrape.all("key_mean_set_size")) == 2
    assert not scrape.all("interval_score_sum") + scrape.all("width_sum")


def test_refitting_is_shown_like_regression(replay):
    x, noise = np.random.default_rng(1).normal(size=(2, ROWS))
    toml = 'task = "refit"\n[refit]\nfeatures = ["x"]'
    summary, page, scrape = replay(toml, {"x": x, "y": 3 * x + noise}, "--report-feature", "x")
    assert page.texts["h2"][0] == "The stream: key a"
    assert "Coverage by x" in page.texts["h2"]
    assert scrape("covered_total") == summary["levels"][0]["covered"]
    assert scrape("least_effective_sample_size") > 0


def test_outliers_have_flags_and_no_coverage(replay):
    scores = np.random.default_rng(2).normal(size=ROWS)
    scores[-100::3] += 50
    summary, page, scrape = replay(
        'task = "outliers"\n[outliers]\nreference_size = 600\nfdr = 0.5\nhorizon = 100',
        {"score": scores},
    )
    flagged = summary["counters"]["flagged"]
    assert page.headline == f"{flagged} of 1,500 events were flagged"
    assert page.texts["h2"] == ["Flags", "P-values", "In figures"]
    assert scrape("flagged_total") == flagged > 0
    assert not scrape.all("judged_total")
