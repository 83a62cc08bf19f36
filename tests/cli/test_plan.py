import json

import pytest

from streamconf.cli.app import main


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["plan", *arguments])
    return stopped.value.code, *capsys.readouterr()


def test_default_plan(capsys):
    code, out, _ = run(capsys)
    assert code == 0
    assert "9 scores give a bounded interval" in out
    assert "854 scores put its true coverage within ±2 points, 95% of the time" in out


def test_each_buffer_has_its_own_law(capsys):
    levels = "--confidence-level", "0.9", "--confidence-level", "0.995"
    ninety, high = json.loads(run(capsys, *levels, "--window", "99", "--json")[1])["levels"]
    frozen, growing, sliding = map(ninety["coverage_range"].get, ("frozen", "growing", "sliding"))
    assert frozen == [0.831, 0.953]
    assert frozen[0] < growing[0] < sliding[0] < 0.9 < sliding[1] < growing[1] < frozen[1]
    assert high["scores_for_finite"] == 199
    assert high["coverage_range"]["sliding"] == [1, 1]


def test_a_long_window_is_not_simulated(capsys):
    code, out, _ = run(capsys, "--tolerance", "0.001")
    assert code == 0
    assert "too long to simulate" in out


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--confidence-level", "90", "did you mean 0.9"),
        ("--tolerance", "2", "tolerance must lie"),
        ("--certainty", "1", "certainty must lie"),
        ("--window", "0", "--window must be"),
        ("--window", "1000000000000000", "--window must be"),
        ("--labels", "100000000", "--labels must be"),
    ],
)
def test_bad_options(capsys, option, value, words):
    code, out, err = run(capsys, option, value)
    assert (code, out) == (1, "")
    assert words in err
