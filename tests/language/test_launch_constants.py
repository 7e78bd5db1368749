"""Constants that come from a launch, and shared arrays whose shape does."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pytest
from cupola import cuda, errors


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: cuda.Constant[int]


def room(n):
    return cuda.local.array(cuda.literally(2 * n), np.int8).size


def test_literally_fixes_only_the_arguments_that_it_needs():
    @cuda.jit
    def kernel(out, scale, sizes, extra):
        out[0] = room(sizes[1] + extra) * scale + sizes[0]

    out = np.zeros(1)
    for scale, sizes, extra in (1, (7, 2), 0), (3, (9, 2), 0), (3, (9, 4), 0), (1, (0, 2), 1), (5, (1, 2), 0):
        kernel[1, 1](out, scale, sizes, extra=extra)
        assert out[0] == 2 * (sizes[1] + extra) * scale + sizes[0]
    assert len(kernel.signatures) == 3


def test_literally_of_data_is_refused():
    @cuda.jit
    def kernel(out, n):
        out[0] = room(int(out[0]) + n)

    with pytest.raises(errors.TypingError, match="come from the kernel's arguments alone"):
        kernel[1, 1](np.zeros(1), 1)


def test_the_annotation_compiles_a_version_for_each_value():
    @cuda.jit
    def kernel(out, shape, flag: cuda.Constant[bool], step: cuda.Constant[float] = 1.0):
        out[0] = cuda.local.array(shape.columns, np.int8).size * shape.rows + ((1, 2.5)[int(flag)] + step)

    out = np.zeros(1)
    for rows, columns, flag, step in (1, 2, True, 0.5), (7, 2, True, 0.5), (7, np.int32(3), 0, 0.5), (7, 3, False, 2):
        kernel[1, 1](out, Shape(rows, columns), flag, step)
        assert out[0] == rows * columns + (2.5 if flag else 1) + step
    assert len(kernel.signatures) == 3
    with pytest.raises(TypeError, match=r"Constant\[int\] cannot take 2.5"):
        cuda.jit(room_for)[1, 1](out, 2.5)


def room_for(out, n: cuda.Constant[int]):
    out[0] = room(n)


def test_a_specialised_kernel_takes_no_other_value():
    out = np.zeros(1)
    special = cuda.jit(room_for).specialize(out, 3)
    special[1, 1](out, 3)
    assert out[0] == 6
    with pytest.raises(TypeError, match="No matching definition"):
        special[1, 1](out, 4)


def buffer(n):
    return cuda.shared.array(n, np.float64)


@cuda.jit
def carve(out, rows, fixed: cuda.Constant[int]):
    t, n = cuda.threadIdx.x, cuda.blockDim.x
    static, flags = cuda.shared.array(fixed, np.int8), cuda.shared.array(n, np.int8)
    buffer(n)[t], flags[t], static[t] = t, 1, 2
    for _ in range(2):
        table = cuda.shared.array((rows, n), np.int32)
        table[:, t] = 100
        buffer(n)[t] += 0.5
    cuda.syncthreads()
    out[t] = buffer(n)[n - 1 - t] + flags[t] + static[t] + table[rows - 1, t]


@pytest.mark.parametrize("fixed", [8, 50000])
def test_arrays_are_carved_side_by_side_and_a_line_keeps_its_memory(fixed):
    out, needed = np.zeros(5), 8 + 5 * 8 + 3 * 5 * 4
    carve[1, 5, 0, needed](out, 3, fixed)
    assert out.tolist() == [104 + t for t in range(4, -1, -1)]
    with pytest.raises(ValueError, match=f"gave {needed - 1} bytes of dynamic shared memory.* need {needed}"):
        carve[1, 5, 0, needed - 1](out, 3, fixed)
        cuda.synchronize()


def test_a_constant_given_to_a_function_still_makes_a_fixed_array():
    @cuda.jit
    def kernel(out):
        out[0] = buffer(4).size

    kernel[1, 1](out := np.zeros(1))
    assert out[0] == 4


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("if t: buffer(n)\n    cuda.shared.array(n, np.int8)", errors.TypingError, "in a branch or a loop"),
        ("buffer(n); cuda.shared.array(0, np.int8)", errors.TypingError, "would overlap"),
        ("for i in range(n): buffer(i + 1)", ValueError, "cannot grow"),
        ("buffer(-n)", ValueError, "cannot have the extent -2"),
        ("buffer((n << 40, n << 40))", ValueError, "dynamic shared memory"),
    ],
)
def test_carving_that_cannot_work_is_refused(body, error, message):
    scope = dict(globals())
    exec(f"def kernel(n):\n    t = cuda.threadIdx.x\n    {body}", scope)
    with pytest.raises(error, match=message):
        cuda.jit(scope["kernel"])[1, 2, 0, 256](2)
