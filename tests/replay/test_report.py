import html.parser
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from streamconf import Calibrator, InputError, SettingError
from streamconf.engine.config import parse_config
from streamconf.replay.driver import Replay
from streamconf.replay.fields import read_file
from streamconf.replay.report import Report
from tests.deploy.programs import chromium

SPLIT = '[calibration]\nmethod = "split"\n'
SCRIPT = "<script>document.title='ran'</script>"

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


class Page(html.parser.HTMLParser):
    """`texts` holds the text of each element, by tag."""

    def __init__(self, source):
        super().__init__()
        self.source, self.texts, self._open = source, {}, []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.texts.setdefault(tag, []).append("")
        if tag != "meta":
            self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        for tag in {"h1", "h2", "li", "tr", "bdi"}.intersection(self._open):
            self.texts[tag][-1] += data + " " * (tag == "tr")

    @property
    def headline(self):
        return self.texts["h1"][0]

    def row(self, name):
        (cells,) = [row.split() for row in self.texts["tr"] if row.startswith(f"{name} ")]
        return cells[len(name.split()) :]


def report_on(folder, columns, toml=SPLIT, feature=None, resume=None, **run):
    path, config = folder / "data.csv", parse_config(toml)
    pd.DataFrame(columns).to_csv(path, index=False)
    report = Report(folder / "report.html", feature)
    with read_file(path, config, report.columns) as table:
        (replay := Replay(table, config, [report], resume)).run(**run)
    (folder / "state").write_bytes(replay.state)
    return Page((folder / "report.html").read_text(encoding="utf-8"))


def noise(rows, seed=0):
    return {"y_pred": np.zeros(rows), "y": np.random.default_rng(seed).normal(size=rows)}


def test_a_calm_stream_holds_and_has_every_part(tmp_path):
    columns = noise(20_000) | {"key": ["a", "b"] * 10_000, "x": np.arange(20_000) % 97}
    page = report_on(tmp_path, columns, feature="x")
    assert page.headline == "Coverage holds"
    parts = ["The stream: key a", "Rolling coverage", "Width", "Up close: key a", "P-values"]
    parts += ["Coverage by key", "Coverage by width", "Coverage by x"]
    assert page.texts["h2"][:8] == parts
    assert len(page.texts["svg"]) == 5
    assert not re.search(r'(src|href)="[^#]|url\([^#]|@import', page.source)


def test_young_keys_on_a_calm_stream_raise_no_doubt(tmp_path):
    page = report_on(tmp_path, noise(40_000) | {"key": np.arange(40_000) % 400})
    assert page.headline.startswith("Coverage holds")
    assert "not everywhere" not in page.headline
    assert any(reason.startswith("By width") for reason in page.texts["li"])


def test_errors_that_keep_growing_fall_short(tmp_path):
    columns = noise(5000)
    columns["y"] *= np.exp(np.arange(5000) / 1000)
    assert report_on(tmp_path, columns).headline == "Coverage falls short"


def test_a_bad_stretch_is_named(tmp_path):
    columns = noise(30_000)
    columns["y"][15_000:15_300] *= 5
    page = report_on(tmp_path, columns, SPLIT + "window = 20000")
    assert page.headline == "Coverage holds overall, but not everywhere"
    assert "fell short for a time" in page.texts["li"][1]


def test_groups_have_the_counts_of_the_calibrator_however_late_the_labels(tmp_path):
    columns = noise(9000)
    kinds = np.random.default_rng(1).choice(["calm", "wild", ""], 9000)
    columns["y"] *= np.where(kinds == "wild", 3, 1)
    toml = SPLIT + "[replay]\ndelay = 700"
    page = report_on(tmp_path, columns | {"kind": kinds}, toml, "kind", batch_rows=500)
    lower, upper = Calibrator(method="split").run(columns["y_pred"], columns["y"], 700)
    covered = (lower <= columns["y"]) & (columns["y"] <= upper)
    for kind in ("calm", "wild", ""):
        ours = covered[kinds == kind]
        expected = [f"{len(ours):,}", f"{ours.mean():.1%}", *["short"] * (kind == "wild")]
        assert page.row(kind or "(blank)") == expected
    assert page.row("unbounded")[0] == f"{np.isinf(upper).sum():,}"
    assert any("“wild” covered" in reason for reason in page.texts["li"])


@pytest.mark.parametrize(
    ("columns", "headline"),
    [
        (noise(1), "Too early to tell: most keys were still warming up"),
        (noise(60), "Too few labels to tell"),
        (noise(3000) | {"key": range(3000)}, "Too early to tell: most keys were still warming up"),
        (noise(50) | {"y": [None] * 50}, "Nothing to judge"),
        (noise(2000) | {"y": 0.0, "time": 1.7e9}, "Coverage holds, with room to spare"),
    ],
)
def test_thin_data_gets_a_page_and_no_false_comfort(tmp_path, columns, headline):
    assert report_on(tmp_path, columns).headline == headline


def test_a_resumed_run_reports_on_its_own_labels(tmp_path):
    toml, columns = SPLIT + "[replay]\ndelay = 50", noise(1000) | {"x": 1.5}
    report_on(tmp_path, columns, toml, keep_state=True)
    page = report_on(tmp_path, columns, toml, "x", resume=tmp_path / "state")
    assert "of 1,050 labels" in page.texts["li"][0]
    assert page.row("1.5")[0] == "1,000"


def test_the_page_does_not_grow_with_rows_or_keys(tmp_path):
    columns = noise(300_000) | {"key": np.arange(300_000) % 5000, "x": np.arange(300_000.0)}
    page = report_on(tmp_path, columns, feature="x")
    assert len(page.source) < 500_000
    assert len(page.texts["tr"]) <= 3 + 20 + 11 + 10


def test_keys_and_column_names_stay_text_in_a_browser(tmp_path):
    keys = [SCRIPT, "</table><img src=x>", "{{ 7 * 7 }} $\\frac{$"]
    columns = noise(900) | {"key": keys * 300, SCRIPT: ["<b>", "&amp;"] * 450}
    report_on(tmp_path, columns, feature=SCRIPT)
    command = [*chromium(tmp_path), "--dump-dom", (tmp_path / "report.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=120).stdout)
    assert not {"script", "img", "b"} & page.texts.keys()
    assert set(page.texts["bdi"]) > {*keys, "<b>", "&amp;"}
    assert f"Coverage by {SCRIPT}" in page.texts["h2"]


def test_a_missing_feature_or_extra_is_refused_before_the_work(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no column 'colour'"):
        report_on(tmp_path, noise(5), feature="colour")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(SettingError, match=r"\[report\]"):
        Report(tmp_path / "report.html")
