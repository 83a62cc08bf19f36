"""Files written in format version 1, which every later release must open. Never rewrite them.

Each calibrator saw the errors -20 to 79 around a prediction of zero, for the key "a".
"""

from pathlib import Path

import numpy as np
import pytest

from streamconf import Calibrator, Issued, SetCalibrator
from streamconf.decisions import OutlierDetector
from streamconf.engine.config import Config
from streamconf.engine.snapshots import restore
from streamconf.learners.refit import ConformalRidge
from tests.engine.driving import batch, label, predict

FILES = Path(__file__).parent / "version_1"


def test_split_keeps_its_scores_its_held_labels_and_its_issued_predictions():
    calibrator = Calibrator.load(FILES / "split.state")
    assert calibrator.window("a").scores().tolist() == [abs(n) for n in range(-20, 77)]
    calibrator.flush()
    calibrator.update(Issued.from_bytes((FILES / "split.issued").read_bytes()), 80)
    assert calibrator.window("a").scores()[-4:].tolist() == [77, 78, 79, 80]
    assert calibrator.predict(0.0, key="a").upper == 71


def test_auto_keeps_what_it_has_learnt():
    calibrator = Calibrator.load(FILES / "auto.state")
    assert len(calibrator.window("a")) == 100
    issued = calibrator.predict(0.0, key="a")
    assert [issued.lower, issued.upper] == pytest.approx([80, 80], abs=4)


def test_an_engine_keeps_its_waiting_events():
    [engine], _ = restore((FILES / "engine.state").read_bytes(), Config())
    assert (engine.pending, engine.early, engine.counters["judged"]) == (1, 1, 100)
    events = [label("waiting", 80, "a"), predict("early", 0, "a"), label(5, 0, "a")]
    results = engine.process(batch(events))
    assert (results.outcomes.label.tolist(), results.counts["duplicate"]) == ([80, 81], 1)


def test_sets_ridge_and_outliers_keep_their_answers():
    assert SetCalibrator.load(FILES / "sets.state").predict({"x": 0.9, "y": 0.1}) == {"x"}
    assert ConformalRidge.load(FILES / "ridge.state").predict([10]).prediction == pytest.approx(
        20, 0.01
    )
    flags = OutlierDetector.load(FILES / "outliers.state").flag_many([50, 500])
    assert np.array_equal(flags, [False, True])
