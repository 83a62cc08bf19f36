"""Named, typed views of the 8-byte words of a flat array.

A view is a bare pointer. Under NUMBA_BOUNDSCHECK=1 each one checks its own bounds instead.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from streamconf.kernels.jit import BOUNDS_CHECKED, inlined

WORD = 8
FLOAT = np.dtype(np.float64)
INT = np.dtype(np.int64)

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Layout: TypeAlias = np.dtype[np.void]
FieldPath: TypeAlias = tuple[str, ...]
Record: TypeAlias = Any  # one item of a Layout, whose fields are attributes
Span: TypeAlias = Any  # a run of numbers, which can be indexed but has no length


def layout(**fields: DTypeLike) -> Layout:
    """A record type. Fields are `int`, `float`, other layouts or `(type, shape)` arrays."""
    return np.dtype(list(fields.items()), align=True)


def offset_of(kind: Layout, field: str) -> int:
    """In bytes."""
    fields: Any = kind.fields
    return int(fields[field][1])


def fields_of(kind: Layout, whole: tuple[Layout, ...]) -> Iterator[tuple[FieldPath, int, Layout]]:
    """Path, byte offset and type of each field, opening every record except the `whole` ones."""
    for name in kind.names or ():
        offset = offset_of(kind, name)
        if kind[name].names is None or kind[name] in whole:
            yield (name,), offset, kind[name]
        else:
            for path, inner_offset, inner in fields_of(kind[name], whole):
                yield (name, *path), offset + inner_offset, inner


def _address(context: Any, builder: Any, array_type: Any, array: Any, word: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, ir.IntType(64).as_pointer()), [word])


def _cast_to_result(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature.args[0], *arguments[:2])
    return builder.bitcast(address, context.get_value_type(signature.return_type))


@intrinsic
def _record(_: Any, array: Any, start: Any, kind: Any) -> Any:
    return kind.dtype(array, types.int64, kind), _cast_to_result


@intrinsic
def _pointer(_: Any, array: Any, start: Any, kind: Any) -> Any:
    return types.CPointer(kind.dtype)(array, types.int64, kind), _cast_to_result


@intrinsic
def _sized(_: Any, array: Any, start: Any, count: Any, kind: Any) -> Any:
    """An array, whose indexes numba can check, in place of a pointer."""
    result, size = types.Array(kind.dtype, 1, "C"), kind.dtype.bitwidth // 8

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view, number = context.make_array(result)(context, builder), arguments[2].type
        data = builder.bitcast(_address(context, builder, array, *arguments[:2]), view.data.type)
        length, step = builder.mul(arguments[2], number(WORD // size)), number(size)
        context.populate_array(
            view, data=data, shape=[length], strides=[step], itemsize=step, meminfo=None
        )
        return view._getvalue()

    return result(array, types.int64, types.int64, kind), generate


@intrinsic
def _memmove(_: Any, array: Any, to: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (
            _address(context, builder, array, arguments[0], w) for w in arguments[1:3]
        )
        cgutils.raw_memmove(builder, target, source, arguments[3], WORD)

    return types.void(array, types.int64, types.int64, types.int64), generate


@intrinsic
def _words_in(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        return builder.sdiv(builder.mul(view.nitems, view.itemsize), view.nitems.type(WORD))

    return types.int64(array), generate


@intrinsic
def words(_: Any, kind: Any) -> Any:
    """The size of a layout, as a constant."""
    size = kind.dtype.size // WORD
    return types.int64(kind), lambda context, *_: context.get_constant(types.int64, size)


@intrinsic
def choose(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, for a condition that the CPU cannot guess."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = types.unliteral(if_true)
    return kind(types.boolean, kind, kind), generate


@intrinsic
def prefetch(_: Any, array: Any, word: Any) -> Any:
    """Ask the CPU to bring a word into its cache. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, number = _address(context, builder, array, *arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_second_level, as_data = map(number, (0, 2, 1))
        builder.call(hint, [address, for_reading, into_second_level, as_data])

    return types.void(array, types.int64), generate


@inlined
def _check(array: Floats, start: int, count: int) -> None:
    if BOUNDS_CHECKED and not 0 <= start <= start + count <= _words_in(array):
        raise IndexError("a view lies outside its array")


@inlined
def record(array: Floats, start: int, kind: Layout) -> Record:
    """The record that begins at word `start`."""
    _check(array, start, words(kind))
    return _record(array, start, kind)


@inlined
def span(array: Floats, start: int, count: int, kind: np.dtype[Any]) -> Span:
    """The numbers in `count` words from word `start` on."""
    if BOUNDS_CHECKED:
        _check(array, start, count)
        return _sized(array, start, count, kind)
    return _pointer(array, start, kind)


@inlined
def move(array: Floats, to: int, start: int, count: int) -> None:
    """Copy `count` words from `start` to `to`; the two runs may overlap."""
    _check(array, to, count)
    _check(array, start, count)
    _memmove(array, to, start, count)
