import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streamconf.cli.app import main
from tests.replay.streams import read_csv, stream, write_csv

DATA = Path(__file__).parents[2] / "replay_data"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that has in.csv; gives its exit code and its two outputs."""
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", stream())

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["replay", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def test_json_summary_and_output_columns(run):
    levels = ["--confidence-level", 0.975, "--confidence-level", 0.8]
    code, out, _ = run("in.csv", *levels, "--method", "aci", "--out", "o", "--keep", "y", "--json")
    summary, rows = json.loads(out), read_csv(Path("o"))
    assert (code, summary["predictions"], summary["method"], len(rows)) == (0, 1200, "aci", 1200)
    assert list(rows[0]) == [
        "key",
        "id",
        "status",
        "lower_97.5",
        "upper_97.5",
        "lower_80",
        "upper_80",
        "y",
    ]
    assert list(rows[0].values())[2:5] == ["warming_up", "-inf", "inf"]


def test_the_readable_summary_tells_of_drift_and_skipped_rows(run):
    y = np.random.default_rng(0).normal(size=3000) * np.repeat([1, 9], 1500)
    columns = {"key": ["\x1b[2J"] * 3000, "y": y, "y_pred": ["?"] + ["0"] * 2999}
    code, out, _ = run(write_csv(Path("in.csv"), columns), "--skip-bad-rows", "--delay", 2)
    assert code == 0
    for text in ("2,999 predictions", "2 rows late", "from prediction 1,", "line 2"):
        assert text in out
    assert "\x1b" not in out


def test_a_bad_row_leaves_the_old_output_alone(run):
    Path("out.csv").write_text("old")
    Path("in.csv").write_text("y,y_pred\n1,2\n3,abc\n")
    code, out, error = run("in.csv", "--out", "out.csv", "--save-state", "state")
    assert (code, out, Path("out.csv").read_text()) == (1, "", "old")
    assert "in.csv: line 3, column 'y_pred': 'abc'" in error
    assert sorted(os.listdir()) == ["in.csv", "out.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out ./in.csv", "--out would overwrite the input"),
        ("--save-state link.csv", "--save-state would overwrite the input"),
        ("--out x --save-state x", "--save-state would overwrite --out"),
        ("--report in.csv", "--report would overwrite the input"),
        ("--report-feature y", "needs --report"),
        ("--push-gateway ftp://localhost", "must be a URL"),
        ("--out missing/x", "does not exist"),
        ("--confidence-level 95", "0.95"),
        ("--method spilt", "did you mean 'split'"),
        ("--delay -1", "delay must be"),
        ("--delay soon", "'90m'"),
        ("--partitions 0", "partitions must be"),
        ("--resume in.csv", "not a saved streamconf"),
        ("--out x --keep nothing", "no column 'nothing'"),
    ],
)
def test_bad_options_are_refused_and_harm_nothing(run, arguments, message):
    before = Path("in.csv").read_bytes()
    Path("link.csv").symlink_to("in.csv")
    code, _, error = run("in.csv", *arguments.split())
    assert (code, Path("in.csv").read_bytes()) == (1, before)
    assert message in error


def test_a_report_is_written_beside_the_output(run):
    assert run("in.csv", "--report", "r.html", "--report-feature", "key", "--out", "o.csv")[0] == 0
    assert "1,200 predictions" in Path("r.html").read_text()


def test_state_can_be_saved_over_the_one_that_was_resumed(run):
    run("in.csv", "--out", "whole.csv")
    run(write_csv(Path("in.csv"), stream(), slice(700)), "--save-state", "state")
    write_csv(Path("in.csv"), stream(), slice(700, None))
    assert run("in.csv", "--resume", "state", "--save-state", "state", "--out", "rest.csv")[0] == 0
    assert read_csv(Path("rest.csv")) == read_csv(Path("whole.csv"))[700:]


def test_a_column_that_is_kept_twice_is_written_once(run):
    assert run("in.csv", "--out", "o.csv", "--keep", "y", "--keep", "y")[0] == 0
    assert Path("o.csv").read_text().splitlines()[0].endswith("upper_90,y")


def in_a_shell(line):
    line = line.replace(
        "REPLAY", f"{sys.executable} -c 'from streamconf.cli.app import *; start()' replay"
    )
    environment = os.environ | {"PYTHONPATH": str(DATA.parent)}
    return subprocess.run(line, shell=True, capture_output=True, text=True, env=environment)


def test_the_output_may_be_a_pipe_or_a_device(run):
    assert run("in.csv", "--out", "o.csv", "--save-state", os.devnull)[0] == 0
    rows = Path("o.csv").read_text()
    done = in_a_shell("cat in.csv | REPLAY /dev/stdin --out /dev/stdout")
    assert done.stdout == rows
    assert "1,200 predictions" in done.stderr
    in_a_shell("REPLAY in.csv --out /dev/stdout >> o.csv")
    assert Path("o.csv").read_text() == 2 * rows


def test_a_full_temporary_folder_is_named(run):
    done = in_a_shell("ulimit -f 8; cat in.csv | REPLAY /dev/stdin --out o.csv")
    assert (done.returncode, os.listdir()) == (1, ["in.csv"])
    assert "Set TMPDIR" in done.stderr


def test_a_terminal_gets_a_progress_bar_and_nothing_heavy_is_imported(run):
    script = (
        "import atexit, sys; from streamconf.cli.app import main;"
        "atexit.register(lambda: print({'pandas', 'river', 'kafka'} & set(sys.modules)));"
        "main(['replay', 'in.csv', '--out', 'out.csv'])"
    )
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONPATH": str(DATA.parent)}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as job:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(reader, 65536):
                shown += chunk
        os.close(reader)
        assert job.stdout.read().endswith(b"set()\n")
    assert b"Reading in.csv" in shown
    assert b"100%" in shown


@pytest.mark.statistical
def test_the_flights_keep_their_coverage(run):
    _, out, _ = run(DATA / "flights.csv.gz", "--config", DATA / "flights.toml", "--json")
    summary = json.loads(out)
    assert (summary["predictions"], summary["unlabelled"]) == (51_663, 150)
    for level in summary["levels"]:
        assert level["bounded_coverage"] == pytest.approx(level["confidence_level"], abs=0.01)


def test_a_terminated_replay_leaves_no_files_behind(tmp_path):
    os.mkfifo(rows := tmp_path / "rows.csv")
    command = [sys.executable, "-m", "streamconf", "replay", rows, "--out", tmp_path / "out.csv"]
    process = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)})
    with rows.open("w"):  # returns once the replay reads
        assert len(list(tmp_path.iterdir())) == 3
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == [rows]
