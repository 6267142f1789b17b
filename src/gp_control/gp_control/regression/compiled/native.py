"""How compiled code reaches memory: records and pointers into arrays that NumPy owns.

A call from Python passes one address, and nothing is allocated or reference-counted behind it.
That is what keeps a prediction within a few microseconds.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, register_model

Int = types.int64
Float = types.float64
Ints = types.CPointer(Int)
Floats = types.CPointer(Float)

# What these are in compiled code has no Python type.
Pointer = Any
Record = Any

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))

compiled: Callable[[Callable], Any] = njit(**_INTERNAL)
inlined: Callable[[Callable], Any] = njit(forceinline=True, **_INTERNAL)
instruction: Callable[[Callable], Any] = intrinsic


def entry(*signatures: tuple) -> Callable[[Callable], Any]:
    """Compile a function that Python calls, at import and for these argument types only."""

    def decorate(function: Callable) -> Any:
        # Numba's cache watches the caller's file alone; the name makes it watch the callees' too.
        function.__qualname__ += "_" + hashlib.sha256(_SOURCES).hexdigest()[:8]
        return njit(list(signatures), cache=True, **_OPTIONS)(function)

    return decorate


class _RecordWithPointers(types.Record):
    """Numba derives a record's dtype from its fields, and NumPy has none for a pointer."""

    @property
    def dtype(self) -> np.dtype:
        return np.dtype((np.void, self.size))


register_model(_RecordWithPointers)(models.RecordModel)


class Struct:
    """A record of eight-byte fields, as NumPy sees it (`dtype`) and compiled code does (`at`)."""

    def __init__(self, **fields: types.Type) -> None:
        self.dtype = np.dtype([(n, "f8" if kind is Float else "i8") for n, kind in fields.items()])
        size = self.dtype.itemsize
        members: list = [
            (n, {"type": t, "offset": 8 * i}) for i, (n, t) in enumerate(fields.items())
        ]
        record = _RecordWithPointers(members, size, aligned=True)

        def locate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = builder.add(args[0], builder.mul(args[1], args[1].type(size)))
            return builder.inttoptr(address, context.get_value_type(record))

        def at(typing: Any, address: Any, index: Any) -> Any:
            return record(Int, Int), locate

        self.at = instruction(at)


class Instance:
    """One record, which keeps alive the arrays that it points to."""

    def __init__(self, struct: Struct, **values: Any) -> None:
        self._record = np.zeros((), struct.dtype)
        self._arrays: dict[str, np.ndarray] = {}
        self.address = self._record.ctypes.data
        for name, value in values.items():
            self[name] = value

    def __getitem__(self, name: str) -> Any:
        return self._arrays[name] if name in self._arrays else self._record[name].item()

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray):
            self._arrays[name] = value
            value = value.ctypes.data
        self._record[name] = value


def aligned_zeros(*shape: int, dtype: Any = float, boundary: int = 64) -> np.ndarray:
    """Zeros that start on a cache line, or on a boundary of so many bytes."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * boundary, np.uint8)
    start = -raw.ctypes.data % boundary
    return raw[start : start + size].view(dtype).reshape(shape)


@instruction
def shifted(typing: Any, pointer: Any, count: Any) -> Any:
    """`pointer[count:]`."""
    return pointer(pointer, Int), lambda context, builder, _, args: builder.gep(args[0], args[1:])


@instruction
def data_of(typing: Any, array: Any) -> Any:
    """The first element of a C-ordered array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), generate


@instruction
def call_back(typing: Any, function: Any, index: Any, inputs: Any, count: Any) -> Any:
    """Call the C function `void function(int64, double *, int64)` at an address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in args[1:]])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])
        return context.get_dummy_value()

    return types.none(Int, Int, Floats, Int), generate
