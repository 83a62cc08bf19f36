"""Engines as bytes: one partition's snapshot, or the saved state of a whole replay."""

from collections.abc import Sequence
from typing import Any

import msgspec

from streamconf.engine import signing
from streamconf.engine.config import Config
from streamconf.engine.engine import Engine
from streamconf.engine.learner import model_factory
from streamconf.engine.tasks import task_class
from streamconf.errors import StateError
from streamconf.storage.envelope import checking, require, seal, unseal

_KIND = "engine state"


def require_saveable(config: Config) -> None:
    """Raise now what `snapshot` or `restore` would raise later."""
    task = task_class(config)
    if config.learner and task.needs.prediction:  # `Engine` refuses a learner for any other task
        make = model_factory(config.learner, task.models, config.calibration.seed)
        signing.require_storable(make())


def snapshot(engines: Sequence[Engine], extra: object = None) -> bytes:
    """All that one engine per partition knows, with any plain data of the caller's."""
    content = [engine.export() for engine in engines]
    return seal(_KIND, {"settings": _settings(engines[0]), "engines": content, "extra": extra})


def restore(
    data: bytes,
    config: Config,
    partitions: int = 1,
    *,
    only: int | None = None,
    fresh_learner: bool = False,
    with_p_values: bool = False,
) -> tuple[list[Engine], Any]:
    """An engine for each partition, or for `only` one of them; and the `extra` data.

    With another number of partitions than was saved, each key moves with its own state, and
    what keys share (a pool, a shared learner) is copied. `fresh_learner` keeps all but the models.
    """
    saved = unseal(_KIND, data)
    wanted = range(partitions) if only is None else [only]
    engines = [Engine(config, with_p_values=with_p_values) for _ in wanted]
    with checking(_KIND):
        _require_fit(saved["settings"], _settings(engines[0]), fresh_learner)
        stored = saved["engines"]
        require(len(stored) > 0, "it has no partition")
        if len(stored) == partitions:
            for engine, partition in zip(engines, wanted, strict=True):
                _fill(engine, [stored[partition]], fresh_learner)
                counters = stored[partition]["counters"]
                engine.counters |= {name: int(counters.get(name, 0)) for name in engine.counters}
        else:
            sources = [_fill(Engine(config), [content], fresh_learner) for content in stored]
            for engine, partition in zip(engines, wanted, strict=True):
                nearest = partition % len(sources)
                in_turn = sources[nearest:] + sources[:nearest]
                _fill(engine, [_as_stored(s.export(partition, partitions)) for s in in_turn], False)
        return engines, saved["extra"]


def _fill(engine: Engine, exports: list[dict[str, Any]], fresh_learner: bool) -> Engine:
    engine.task.restore_shared(exports[0]["task"])
    for content in exports:
        engine.adopt(content, with_learner=not fresh_learner)
    return engine


def _as_stored(content: object) -> Any:
    return unseal(_KIND, seal(_KIND, content))


def _settings(engine: Engine) -> dict[str, Any]:
    """As they read after storing, so that the two can be compared."""
    settings = {
        "task": engine.config.task,
        **engine.task.settings,
        "learner": engine.config.learner,
    }
    plain: dict[str, Any] = msgspec.msgpack.decode(msgspec.msgpack.encode(settings))
    return plain


def _require_fit(saved: dict[str, Any], present: dict[str, Any], fresh_learner: bool) -> None:
    names = [name for name in saved if not (fresh_learner and name == "learner")]
    changed = ["task"] if saved["task"] != present["task"] else names
    changed = [name for name in changed if saved[name] != present.get(name)]
    if changed:
        changes = "; ".join(f"{n} was {saved[n]!r} and is now {present.get(n)!r}" for n in changed)
        way_out = "pass --fresh-learner" if changed == ["learner"] else "start without that state"
        raise StateError(
            f"the config does not fit the stored state: {changes}. Put it back, or {way_out}"
        )
