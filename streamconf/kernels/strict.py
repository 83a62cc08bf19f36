"""An argument of an entry point that takes numbers, and not the text that spells one.

numba reads a float argument with `float()`, which parses "7". Give `unchecked` the example
`NUMBER` instead of 0.0, and text raises `TypeError`, with no check in Python.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import NativeValue, models, register_model, unbox


class _StrictFloat(types.Float):  # type: ignore[misc]
    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.promote if other == types.float64 else None


class _Example:
    _numba_type_ = _StrictFloat("float64")


def _model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, ir.DoubleType())


def _unbox(_: Any, value: Any, call: Any) -> Any:
    number = call.pyapi.float_as_double(value)
    return NativeValue(number, is_error=call.pyapi.c_api_error())


register_model(_StrictFloat)(_model)
unbox(_StrictFloat)(_unbox)
NUMBER = _Example()
