"""Saved state: whole or refused, whatever has happened to its bytes."""

import contextlib
import math
import os
import random

import numpy as np
import pytest

from streamconf import Calibrator, StateError, StreamconfError
from streamconf.engine.config import parse_config
from streamconf.engine.snapshots import restore, snapshot
from streamconf.storage import envelope
from tests.engine.driving import batch, engine_for, label, predict

HOSTILE_INTS = [-1, 0, 1, 7, 2**31 - 1, -(2**31), 2**62, -(2**63)]
HOSTILE_FLOATS = [math.nan, math.inf, -math.inf, -1.0, 0.0, 1e308, 5e-324]


def used_calibrator(method="auto"):
    calibrator, y = Calibrator([0.8, 0.9], method), np.random.default_rng(0).normal(size=900)
    calibrator.run(np.zeros(900), y * np.repeat([1, 9], 450), 5, key=np.arange(900) % 2)
    return calibrator


def mangled(content, draw):
    """A copy with one value, or a few cells of one array, made hostile."""
    if isinstance(content, dict | list) and content and draw.random() < 0.98:
        place = draw.choice(list(content) if isinstance(content, dict) else range(len(content)))
        for large in ("core", "state", "engines", "task"):  # where most values are
            place = large if large in content and draw.random() < 0.7 else place
        changed = content.copy()
        changed[place] = mangled(content[place], draw)
        return changed
    if isinstance(content, np.ndarray) and content.size and draw.random() < 0.9:
        changed = content.copy()
        hostile = np.array(HOSTILE_FLOATS if content.dtype.kind == "f" else HOSTILE_INTS)
        for _ in range(draw.randint(1, 4)):
            changed.flat[draw.randrange(content.size)] = hostile.astype(content.dtype)[
                draw.randrange(7)
            ]
        return changed
    return draw.choice([None, "x", [], {}, -1, 2**40, 1.5, np.zeros(3)])


def test_any_changed_or_missing_byte_is_refused():
    data, draw = used_calibrator().to_bytes(), random.Random(0)
    for place in [*range(60), *draw.sample(range(len(data)), 100)]:
        for broken in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            with pytest.raises(StateError):
                Calibrator.from_bytes(broken)


def test_a_newer_format_and_another_kind_are_named(monkeypatch, tmp_path):
    with pytest.raises(StateError, match="saved engine state, not a saved calibrator"):
        Calibrator.from_bytes(snapshot([engine_for()]))
    with monkeypatch.context() as future:
        future.setattr(envelope, "FORMAT_VERSION", envelope.FORMAT_VERSION + 1)
        Calibrator().save(tmp_path / "state")
    with pytest.raises(StateError, match="newer streamconf"):
        Calibrator.load(tmp_path / "state")


def test_a_failed_save_leaves_the_old_file(monkeypatch, tmp_path):
    (path := tmp_path / "state").write_bytes(b"old")

    def full_disk(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        Calibrator().save(path)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("state", b"old")]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", ["auto", "saocp"])
def test_forged_calibrators_are_refused_or_harmless(method):
    """With a right checksum on wrong content. Under bounds checks, a stray index raises here."""
    content = envelope.unseal("calibrator", used_calibrator(method).to_bytes())
    draw, y, loaded = random.Random(0), np.random.default_rng(1).normal(size=900), 0
    for _ in range(700):
        with contextlib.suppress(StateError):
            calibrator = Calibrator.from_bytes(envelope.seal("calibrator", mangled(content, draw)))
            loaded += 1
            with contextlib.suppress(StreamconfError):
                calibrator.run(y, y * 30, 3, key=np.arange(900) % 2)
            calibrator.to_bytes()
    assert 100 < loaded < 650


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_forged_engines_are_refused_or_harmless():
    toml, draw, loaded = "[join]\nlabel_timeout = 50\nmax_finished = 20", random.Random(0), 0
    events = [
        e for i in range(200) for e in (predict(i, i, "ab"[i % 2], time=i), label(i - 8, i, "a"))
    ]
    engine = engine_for(toml)
    engine.process(batch(events[:200]))
    content, later = envelope.unseal("engine state", snapshot([engine])), batch(events[200:])
    for trial in range(700):
        with contextlib.suppress(StateError):
            data = envelope.seal("engine state", mangled(content, draw))
            engines, _ = restore(data, parse_config(toml), 1 + trial % 2)
            loaded += 1
            engines[0].process(later)
            snapshot(engines)
    assert 100 < loaded < 650


def test_arrays_too_large_for_one_extension_are_saved_in_pieces(monkeypatch):
    calibrator = used_calibrator()
    whole = calibrator.to_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "PIECE_BYTES", 1000)
        in_pieces = calibrator.to_bytes()
    assert in_pieces != whole
    assert Calibrator.from_bytes(in_pieces).to_bytes() == whole
