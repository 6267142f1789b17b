"""Eight doubles at a time, for loops too short for LLVM to vectorise well on its own.

LLVM maps a `Lanes` value to whatever registers the processor has. `+`, `-` and `*` work on it.
Arrays that these functions run over are padded with zeros to a multiple of `WIDTH`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gp_control.regression.compiled.native import Float, Floats, Int, Pointer, inlined

WIDTH = 8
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_TAYLOR = [1 / math.factorial(power) for power in range(12, -1, -1)]


class LanesType(types.Type):
    """Numba's name for the vector."""


Lanes = LanesType("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _define_operator(function: Callable, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: Lanes if a == Lanes and b == Lanes else None)
    lower_builtin(function, LanesType, LanesType)(
        lambda context, builder, _, args: getattr(builder, instruction)(*args, flags=["contract"])
    )


for _name in ("add", "sub", "mul"):
    _define_operator(getattr(operator, _name), f"f{_name}")
    _define_operator(getattr(operator, f"i{_name}"), f"f{_name}")


def _instruction(signature: Any) -> Callable[[Callable], Any]:
    """Turn `emit(builder, *values)` into a function that compiled code can call."""

    def decorate(emit: Callable) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            result = emit(builder, *args)
            return context.get_dummy_value() if result is None else result

        typed = signature, generate
        typers = [lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed]
        return intrinsic(typers[len(signature.args) - 1])

    return decorate


def _llvm(builder: Any, name: str, result: Any, *args: Any, flags: tuple = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, args, fastmath=flags)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _DOUBLES.as_pointer())


splat = _instruction(Lanes(Float))(_repeat)


@_instruction(Lanes(Floats, Int))
def load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_address(builder, pointer, index), align=8)


@_instruction(types.none(Floats, Int, Lanes))
def store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, pointer, index), align=8)


@_instruction(Float(Lanes))
def total(builder: Any, value: Any) -> Any:
    zero = ir.DoubleType()(-0.0)
    return _llvm(builder, "vector.reduce.fadd.v8f64", zero.type, zero, value, flags=("reassoc",))


@_instruction(Lanes(Lanes))
def sqrt(builder: Any, value: Any) -> Any:
    return _llvm(builder, "sqrt.v8f64", _DOUBLES, value)


@_instruction(Lanes(Int, Lanes, Lanes))
def splice(builder: Any, count: Any, head: Any, tail: Any) -> Any:
    """The first `count` lanes of `head`, and the others of `tail`."""
    leading = builder.icmp_signed("<", _INTEGERS(list(range(WIDTH))), _repeat(builder, count))
    return builder.select(leading, head, tail)


@_instruction(Lanes(Lanes))
def exp(builder: Any, x: Any) -> Any:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2, for x ≤ 0. Below e⁻¹⁰⁰ it is zero: subnormals are slow."""

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return _llvm(builder, "fmuladd.v8f64", _DOUBLES, a, b, c)

    rounder = _DOUBLES(1.5 * 2**52 + 1023)  # Leaves n + 1023, the exponent of 2ⁿ, in the low bits.
    rounded = multiply_add(x, _DOUBLES(1 / math.log(2)), rounder)
    remainder = multiply_add(builder.fsub(rounded, rounder), _DOUBLES(-math.log(2)), x)
    series = _DOUBLES(_TAYLOR[0])
    for coefficient in _TAYLOR[1:]:
        series = multiply_add(series, remainder, _DOUBLES(coefficient))
    power = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS(52))
    result = builder.fmul(series, builder.bitcast(power, _DOUBLES))
    return builder.select(builder.fcmp_ordered("<", x, _DOUBLES(-100.0)), _DOUBLES(0.0), result)


@inlined
def dot(a: Pointer, b: Pointer, count: int) -> float:
    products = splat(0.0)
    for i in range(0, count, WIDTH):
        products += load(a, i) * load(b, i)
    return total(products)


@inlined
def add_scaled(target: Pointer, scale: float, source: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(target, i, load(target, i) + splat(scale) * load(source, i))


@inlined
def copy(target: Pointer, source: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(target, i, load(source, i))


@inlined
def fill(target: Pointer, value: float, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(target, i, splat(value))
