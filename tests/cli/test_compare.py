import json

import numpy as np
import pytest

from streamconf import Calibrator
from streamconf.cli.app import main
from streamconf.replay.scenarios import SCENARIOS, simulate


def output_of(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    printed = capsys.readouterr()
    return printed.out if stop.value.code == 0 else printed.err


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_depends_on_its_seed_alone(scenario, capsys):
    first, again, other = (
        output_of(capsys, "simulate", scenario, "--rows", 50, "--seed", seed) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert len(first.splitlines()) == 51


def test_the_ranking_has_the_scores_that_the_library_gives(capsys):
    methods = "--method", "split", "--method", "auto"
    result = json.loads(output_of(capsys, "compare", "bursts", "--delay", 2, "--json", *methods))
    y, y_pred = simulate("bursts", 10_000, 0).values()
    bounds = {name: Calibrator(0.9, name).run(y_pred, y, 2) for name in ("auto", "split")}
    common = np.isfinite(list(bounds.values())).all(axis=(0, 1))
    assert [standing["method"] for standing in result["ranking"]] == list(bounds)
    for standing, (lower, upper) in zip(result["ranking"], bounds.values(), strict=True):
        score = upper - lower + 20 * np.abs(y - np.clip(y, lower, upper))
        assert standing["interval_score"] == pytest.approx(score[common].mean())
        assert standing["coverage"] == pytest.approx(np.mean((lower <= y) & (y <= upper)))


def test_a_method_that_falls_short_is_marked(capsys, tmp_path):
    (file := tmp_path / "rising.csv").write_text(
        "y,y_pred\n" + "".join(f"{n},0\n" for n in range(900))
    )
    table = output_of(capsys, "compare", file, "--method", "split", "--method", "auto")
    assert table.index("auto ") < table.index("split *")


def test_mistakes_are_named(capsys, tmp_path):
    assert "did you mean 'abrupt'" in output_of(capsys, "simulate", "abrubt")
    assert "too few" in output_of(capsys, "compare", "calm", "--rows", 5, "--method", "split")
