"""Writes dashboard.json, in Grafana's classic model. Run it after a change here."""

import json
from pathlib import Path

JOB = 'job="$job"'
LEVEL = f'{JOB},level="$level"'
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS = 24


def total(name, labels=LEVEL):
    return f"sum(increase(streamconf_{name}{{{labels}}}[$window]))"


def rate(name):
    return f"sum(rate(streamconf_{name}{{{JOB}}}[$__rate_interval]))"


def now(name, how="sum", labels=JOB):
    return f"{how}(streamconf_{name}{{{labels}}})"


def mean(name):
    return f"{total(name + '_sum')} / ({total(name + '_count')} > 0)"


def quantiles(name):
    buckets = f"sum by (le) (rate(streamconf_{name}_bucket{{{JOB}}}[$window]))"
    return {
        legend: f"histogram_quantile({share}, {buckets})"
        for legend, share in (("median", 0.5), ("99th percentile", 0.99))
    }


def by_key(*names, labels=JOB):
    return " or ".join(now(name, "max by (key, horizon) ", labels) for name in names)


JUDGED, COVERED = f"({total('judged_total')} > 0)", total("covered_total")
COVERAGE, UNBOUNDED = f"{COVERED} / {JUDGED}", total("unbounded_total")
TARGET = now("target_coverage_ratio", "max", LEVEL)
STANDARD_ERROR = f"sqrt({TARGET} * (1 - {TARGET}) / {JUDGED})"
SIZE = f"{mean('width')} or {mean('set_size')}"


def panel(kind, title, description, queries, size, defaults, overrides=(), **more):
    instant = kind != "timeseries"
    targets = [
        {
            "refId": chr(ord("A") + place),
            "datasource": SOURCE,
            "expr": expression,
            "legendFormat": legend,
            "instant": instant,
            "range": not instant,
            "format": "table" if kind == "table" else "time_series",
        }
        for place, (legend, expression) in enumerate(queries.items())
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "gridPos": dict(zip("wh", size, strict=True)),
        "targets": targets,
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
        **more,
    }


def stat(title, description, expression, unit="short", steps=(("text", None),)):
    steps = [{"color": colour, "value": least} for colour, least in steps]
    defaults = {"unit": unit, "thresholds": {"mode": "absolute", "steps": steps}}
    options = {"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}
    return panel("stat", title, description, {title: expression}, (4, 4), defaults, options=options)


def chart(title, description, queries, unit="short", size=(8, 7), overrides=()):
    options = {"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi"}}
    defaults = {"unit": unit, "custom": {"showPoints": "never"}}
    return panel(
        "timeseries", title, description, queries, size, defaults, overrides, options=options
    )


def styled(name, **properties):
    return {
        "matcher": {"id": "byName", "options": name},
        "properties": [{"id": k.replace("_", "."), "value": v} for k, v in properties.items()],
    }


def colour(name):
    return {"mode": "fixed", "fixedColor": name}


def coverage_chart():
    queries = {
        "coverage": COVERAGE,
        "of bounded intervals": f"({COVERED} - {UNBOUNDED}) / ({JUDGED} - {UNBOUNDED} > 0)",
        "target": TARGET,
        "chance, high": f"clamp_max({TARGET} + 2.58 * {STANDARD_ERROR}, 1)",
        "chance, low": f"clamp_min({TARGET} - 2.58 * {STANDARD_ERROR}, 0)",
    }
    edge = {"color": colour("gray"), "custom_lineWidth": 0}
    overrides = [
        styled("coverage", color=colour("blue"), custom_lineWidth=2),
        styled("of bounded intervals", color=colour("light-blue")),
        styled("target", color=colour("text"), custom_lineStyle={"fill": "dash", "dash": [8, 8]}),
        styled("chance, high", **edge, custom_fillBelowTo="chance, low", custom_fillOpacity=25),
        styled("chance, low", **edge),
    ]
    description = (
        "Grey is where independent misses would stay 99% of the time, by the normal approximation. "
        "It is a yardstick: prompt labels vary less, and late or correlated ones can vary more."
    )
    return chart("Coverage against target", description, queries, "percentunit", (16, 9), overrides)


def worst_keys():
    queries = {
        "standard errors short": by_key("key_shortfall"),
        "recent coverage": by_key("key_coverage_ratio", labels=LEVEL),
        "labels": by_key("key_labels"),
        "mean width or set size": by_key("key_mean_width", "key_mean_set_size", labels=LEVEL),
    }
    names = {f"Value #{chr(ord('A') + place)}": name for place, name in enumerate(queries)}
    return panel(
        "table",
        "Worst keys",
        "Each worker's keys with the least likely recent coverage, at any level. "
        "Among thousands of keys, 3 or 4 standard errors are ordinary.",
        queries,
        (16, 9),
        {"decimals": 1},
        [styled("recent coverage", unit="percentunit"), styled("labels", decimals=0)],
        options={"sortBy": [{"displayName": "standard errors short", "desc": True}]},
        transformations=[
            {"id": "merge", "options": {}},
            {"id": "organize", "options": {"excludeByName": {"Time": True}, "renameByName": names}},
        ],
    )


def missed(side):
    return total("missed_total", f'{LEVEL},side="{side}"') + f" / {JUDGED}"


def glance():
    shortfall = f"({TARGET} - {COVERAGE}) / {STANDARD_ERROR}"
    grades = [("green", None), ("orange", 2.58), ("red", 4)]
    any_is_bad = [("green", None), ("red", 0.5)]
    return [
        stat("Coverage", "Over the window.", COVERAGE, "percentunit"),
        stat("Standard errors short", "Below 2.58, chance explains it.", shortfall, steps=grades),
        stat("Labels judged", "Over the window.", total("judged_total")),
        stat("Drift alarms", "Over the window.", total("drift_alarms_total", JOB)),
        stat(
            "Dead letters", "Over the window.", total("dead_letters_total", JOB), steps=any_is_bad
        ),
        stat("Workers ready", "", now("ready"), steps=[("red", None), ("green", 1)]),
    ]


def promise():
    shares = {side: missed(side) for side in ("above", "below")}
    shares["unbounded"] = f"{UNBOUNDED} / {JUDGED}"
    sizes = {"width or set size": SIZE, "interval score": mean("interval_score")}
    return [
        coverage_chart(),
        chart("Width", "Means over bounded answers. Less is better.", sizes, size=(8, 9)),
        worst_keys(),
        chart("Misses", "Uneven sides point to a biased model.", shares, "percentunit", (8, 9)),
    ]


def drift():
    events = {name: total(f"{name}_total", JOB) for name in ("drift_alarms", "recalibrations")}
    evidence = {"greatest of any key": now("drift_evidence_ratio", "max")}
    logarithmic = [styled(*evidence, custom_scaleDistribution={"type": "log", "log": 10})]
    sizes = {
        "least": now("least_effective_sample_size", "min"),
        "mean": now("mean_effective_sample_size", "avg"),
    }
    return [
        chart("Alarms", "Over the window.", {k.replace("_", " "): v for k, v in events.items()}),
        chart("Evidence", "An alarm needs 1 or more.", evidence, overrides=logarithmic),
        chart("Effective sample size", "Few scores give wide, noisy intervals.", sizes),
    ]


def labels():
    waiting = {"predictions": now("pending_predictions"), "labels": now("waiting_labels")}
    lost = ("expired_predictions", "evicted_predictions", "late_labels", "unmatched_labels")
    lost += ("duplicate_labels", "dead_letters")
    losses = {name.replace("_", " "): rate(f"{name}_total") for name in lost}
    return [
        chart("Waiting for their other half", "", waiting),
        chart("Label delay", "In event time.", quantiles("label_delay_seconds"), "s"),
        chart("Events that were not judged", "", losses, "cps"),
    ]


def workers():
    flow = {name: rate(f"{name}_total") for name in ("predictions", "labels")}
    lag = {"{{topic}}": now("lag_messages", "sum by (topic) ")}
    upsets = {"restores": total("restore_seconds_count", JOB), "aborts": total("aborts_total", JOB)}
    return [
        chart("Throughput", "Committed events.", flow, "cps"),
        chart("Lag", "Input offsets that are not yet committed.", lag),
        chart("Commit time", "", quantiles("commit_seconds"), "s"),
        chart("Restores and aborts", "Over the window.", upsets, size=(12, 7)),
        chart("Stored state", "", {"all partitions": now("state_bytes")}, "bytes", (12, 7)),
    ]


def row(title):
    return {"type": "row", "title": title, "collapsed": False, "gridPos": {"w": COLUMNS, "h": 1}}


def laid_out(panels):
    """Left to right, then down. The panels of a line have one height."""
    x = y = 0
    for number, each in enumerate(panels, 1):
        place = each["gridPos"]
        yield {"id": number, **each, "gridPos": {"x": x, "y": y, **place}}
        x = (x + place["w"]) % COLUMNS
        y += 0 if x else place["h"]


def variables():
    def values_of(name, series, **more):
        query = f"label_values({series}, {name})"
        return {"type": "query", "name": name, "datasource": SOURCE, "query": query, **more}

    windows = ["1m", "5m", "15m", "1h", "6h", "1d", "7d"]
    return [
        {"type": "datasource", "name": "datasource", "query": "prometheus", "refresh": 1},
        values_of("job", "streamconf_keys", refresh=2, sort=1),
        values_of("level", f"streamconf_target_coverage_ratio{{{JOB}}}", refresh=2, sort=4),
        {
            "type": "custom",
            "name": "window",
            "query": ",".join(windows),
            "current": {"text": "5m", "value": "5m"},
            "options": [{"text": w, "value": w, "selected": w == "5m"} for w in windows],
        },
    ]


def dashboard():
    sections = {"The promise": promise, "Drift": drift, "Labels": labels, "Workers": workers}
    panels = glance()
    for title, section in sections.items():
        panels += [row(title), *section()]
    alarms = {
        "name": "Drift alarms",
        "datasource": SOURCE,
        "enable": True,
        "iconColor": "orange",
        "expr": f"sum(increase(streamconf_drift_alarms_total{{{JOB}}}[1m])) > 0",
        "step": "30s",
        "titleFormat": "Drift alarm",
        "textFormat": "The alarm topic names the key and the direction.",
    }
    return {
        "uid": "streamconf",
        "title": "streamconf",
        "description": "Whether the intervals keep their promise.",
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "templating": {"list": variables()},
        "annotations": {"list": [alarms]},
        "panels": list(laid_out(panels)),
    }


if __name__ == "__main__":
    Path(__file__).with_name("dashboard.json").write_text(json.dumps(dashboard(), indent=1) + "\n")
