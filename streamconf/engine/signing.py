"""The one pickled part of a snapshot. Unpickling runs code, so it is signed and verified first."""

import hmac
import os
import pickle
from importlib import metadata
from typing import Any

from streamconf.errors import SettingError, StateError

KEY_VARIABLE = "STREAMCONF_STATE_KEY"
_SHORTEST_KEY = 16
_PROTOCOL = 5
_WAY_OUT = "Pass --fresh-learner to keep the calibration and start the learner anew."


def require_storable(model: object) -> None:
    _signing_key()
    try:
        pickle.loads(pickle.dumps(model, _PROTOCOL))
    except Exception as error:
        raise SettingError(
            f"learner.model cannot be saved, as it does not pickle ({error!r}): build it from "
            "classes and functions at the top level of a module, without lambdas"
        ) from error


def dump(models: object) -> dict[str, Any]:
    try:
        pickled = pickle.dumps(models, _PROTOCOL)
    except Exception as error:
        raise StateError(
            f"the learner cannot be saved, as it does not pickle: {error!r}"
        ) from error
    river = metadata.version("river")
    return {"river": river, "pickle": pickled, "signature": _signature(river, pickled)}


def load(signed: dict[str, Any]) -> Any:
    try:
        expected = _signature(signed["river"], signed["pickle"])
    except SettingError as error:
        raise StateError(f"{error}. {_WAY_OUT}") from None
    if not hmac.compare_digest(expected, signed["signature"]):
        raise StateError(
            f"the stored learner was not signed with this {KEY_VARIABLE}, so it was not loaded. "
            f"Set the key that it was saved with. {_WAY_OUT}"
        )
    saved, installed = signed["river"], metadata.version("river")
    if saved.split(".")[:2] != installed.split(".")[:2]:
        raise StateError(
            f"the learner was saved with river {saved}, whose models river {installed} may "
            f"misread. Install river {saved}. {_WAY_OUT}"
        )
    try:
        return pickle.loads(signed["pickle"])
    except Exception as error:
        raise StateError(f"the stored learner cannot be loaded: {error!r}. {_WAY_OUT}") from error


def _signature(river: str, pickled: bytes) -> bytes:
    return hmac.digest(_signing_key(), b"%s\0%s" % (river.encode(), pickled), "sha256")


def _signing_key() -> bytes:
    key = os.environ.get(KEY_VARIABLE, "")
    if len(key) < _SHORTEST_KEY:
        raise SettingError(
            f"stored state with a learner is signed: set {KEY_VARIABLE} to a secret of at least "
            f"{_SHORTEST_KEY} characters, such as the output of `openssl rand -hex 32`, and keep it"
        )
    return os.fsencode(key)
