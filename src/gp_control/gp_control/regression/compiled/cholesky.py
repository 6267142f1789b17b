"""The inverse Cholesky factor W of a leaf: lower triangular, with WᵀW = K⁻¹.

K is the kernel matrix plus the noise. With the inverse, solving has no chain of dependent
divisions, and a sample joins or leaves in O(n²). Rows lie one after another, each padded with zeros
to a multiple of `WIDTH`. Rows that are not in use are zero.
"""

import math
from typing import Any

from gp_control.regression.compiled.native import Pointer, compiled, inlined, shifted
from gp_control.regression.compiled.simd import WIDTH, fill, load, splat, splice, store, total

ROWS_AT_ONCE = 4


def packed_size(rows: Any) -> Any:
    """How many numbers the first `rows` rows take."""
    bands = rows >> 3
    return WIDTH * (bands + 1) * (rows - 4 * bands)


row_start = inlined(packed_size)


@compiled
def solve(factor: Pointer, size: int, right: Pointer, solution: Pointer) -> float:
    """Write K⁻¹b = Wᵀ(Wb) to `solution` and return bᵀK⁻¹b, reading W from memory once."""
    fill(solution, 0.0, size + 1)
    squares = 0.0
    for row in range(0, size, ROWS_AT_ONCE):
        length = (row | (WIDTH - 1)) + 1
        a = shifted(factor, row_start(row))
        b, c, d = shifted(a, length), shifted(a, 2 * length), shifted(a, 3 * length)
        sum_a = sum_b = sum_c = sum_d = splat(0.0)
        for i in range(0, length, WIDTH):
            values = load(right, i)
            sum_a += load(a, i) * values
            sum_b += load(b, i) * values
            sum_c += load(c, i) * values
            sum_d += load(d, i) * values
        va, vb, vc, vd = total(sum_a), total(sum_b), total(sum_c), total(sum_d)
        squares += (va * va + vb * vb) + (vc * vc + vd * vd)
        for i in range(0, length, WIDTH):
            first = load(solution, i) + splat(va) * load(a, i) + splat(vb) * load(b, i)
            store(solution, i, first + splat(vc) * load(c, i) + splat(vd) * load(d, i))
    return squares


@compiled
def append(factor: Pointer, size: int, solution: Pointer, variance: float) -> None:
    """Add the row (−K⁻¹k, 1)/s, where s² is the new target's variance given the others."""
    row = shifted(factor, row_start(size))
    scale = 1.0 / math.sqrt(variance)
    for i in range(0, size + 1, WIDTH):
        store(row, i, splat(-scale) * load(solution, i))
    row[size] = scale


@inlined
def _rotate(above: Pointer, carried: Pointer, i: int, values: Any, rotation: tuple) -> None:
    keep, mix, pivot = rotation
    gathered = load(carried, i)
    store(above, i, splat(keep) * values - splat(mix) * gathered)
    store(carried, i, gathered + splat(pivot) * values)


@compiled
def remove(factor: Pointer, size: int, gone: int, carried: Pointer) -> None:
    """Delete a sample: Givens rotations gather its column into one row, which is dropped.

    `carried` is that row, scaled by its entry in the column. Later rows and columns move up.
    """
    zero, gap = splat(0.0), gone & -WIDTH
    fill(carried, 0.0, size)
    above = shifted(factor, row_start(gone))
    norm = above[gone]
    squares = norm * norm
    for i in range(0, gone, WIDTH):
        store(carried, i, splice(gone - i, splat(norm) * load(above, i), zero))
    for index in range(gone + 1, size):
        row, last = shifted(factor, row_start(index)), (index - 1) & -WIDTH
        pivot = row[gone]
        squares += pivot * pivot
        previous, norm = norm, math.sqrt(squares)
        inverse = 1.0 / (previous * norm)
        rotation = previous * previous * inverse, pivot * inverse, pivot
        for i in range(0, gap, WIDTH):
            _rotate(above, carried, i, load(row, i), rotation)
        values = splice(gone - gap, load(row, gap), load(row, gap + 1))
        for i in range(gap, last, WIDTH):
            _rotate(above, carried, i, values, rotation)
            values = load(row, i + WIDTH + 1)
        _rotate(above, carried, last, splice(index - last, values, zero), rotation)
        above = row
    fill(above, 0.0, size)


@compiled
def inverse_diagonal(factor: Pointer, size: int, diagonal: Pointer) -> None:
    """The diagonal of K⁻¹: one over each target's variance given all the others."""
    fill(diagonal, 0.0, size)
    for index in range(size):
        row = shifted(factor, row_start(index))
        for i in range(0, index + 1, WIDTH):
            store(diagonal, i, load(diagonal, i) + load(row, i) * load(row, i))
