import ctypes

import numpy as np
import pytest
from cupola import cuda, types
from numpy.testing import assert_array_equal

INTS = types.ptr_to(types.int32)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float64, np.complex128])
def test_a_pointer_moves_by_items(dtype):
    @cuda.jit
    def gather(a, steps, out):
        p = ctypes.pointer(a)
        for i, step in enumerate(steps):
            p += step
            out[i] = p[0], (p - np.uint8(2))[1], (1 + p)[-1], p - ctypes.pointer(a)
            p -= 100  # Out of the array, and back.
            p = p + np.uint64(100)

    a, steps, out = np.arange(20, 40).astype(dtype), np.array([5, -3, 9, 0, -10], np.int8), np.zeros((5, 4), dtype)
    gather[1, 1](a, steps, out)
    at = steps.cumsum()
    assert_array_equal(out.T, [a[at], a[at - 1], a[at], at])


def test_pointers_are_ordered(evaluate):
    def total(a):
        p, end, found = ctypes.pointer(a[2:]), ctypes.pointer(a) + a.size, 0
        while p < end:
            found += p[0]
            p += 3
        return found, p >= end, end > p, end <= end, end == end - 0

    a = np.arange(20) ** 2
    assert evaluate(total, a) == (a[2::3].sum(), True, False, True, True)


@pytest.mark.parametrize("item", [ctypes.c_bool, ctypes.c_int8, ctypes.c_uint16, ctypes.c_long, ctypes.c_float])
def test_a_cast_reads_what_ctypes_reads(evaluate, item):
    a, pointer = np.array([3, 256, 1 << 40, 0x3FC00000_01000100, -5, 7]), ctypes.POINTER(item)
    found = evaluate(lambda a: (ctypes.cast(a[3:], ctypes.POINTER(item))[1], (ctypes.cast(a[3:], pointer) - 1)[0]), a)
    theirs = ctypes.cast(a[3:].ctypes.data, pointer)
    assert found == (theirs[1], theirs[-1])


def test_addresses_are_integers():
    @cuda.jit
    def kernel(a, address, out):
        out[0] = ctypes.cast(a[1:], ctypes.c_uint64)
        out[1] = ctypes.cast(ctypes.cast(a, ctypes.c_void_p), types.uint64)
        ctypes.cast(address, INTS)[2] = 7
        (INTS(types.ptr(a)) + 3)[0] = ctypes.c_uint8(257 + a[0])

    a, out = cuda.to_device(np.zeros(4, np.int32)), np.zeros(2, np.uint64)
    address = a.__cuda_array_interface__["data"][0]
    kernel[1, 1](a, address, out)
    assert out.tolist() == [address + 4, address] and a.copy_to_host().tolist() == [0, 0, 7, ctypes.c_uint8(257).value]


def test_a_store_through_a_moved_pointer_is_seen_in_the_array():
    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        tile = cuda.shared.array(64, np.int32)
        before = a[i]
        (ctypes.pointer(a[-1:]) - (a.size - 1 - i))[0] += 1
        (ctypes.pointer(tile) + 63 - cuda.threadIdx.x)[0] = a[i] + before
        cuda.syncthreads()
        out[i] = tile[cuda.threadIdx.x]

    a, out = np.arange(256, dtype=np.int32), np.zeros(256, np.int32)
    expected = (2 * a + 1).reshape(4, 64)[:, ::-1].ravel()
    kernel[4, 64](a, out)
    assert_array_equal(out, expected)
    assert_array_equal(a, np.arange(1, 257))
    assert cuda.compile_cubin(kernel, "void(i32[::1], i32[::1])", cc=(9, 0)).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p: types.ptr(p) + 1, "a void pointer has no items"),
        (lambda p: p + 1.0, "unsupported operand types for +"),
        (lambda p: p + p, "unsupported operand types for +"),
        (lambda p: 1 - p, "unsupported operand types for -"),
        (lambda p: -p, "unsupported operand types for -"),
        (lambda p: p * 2, "unsupported operand types for *"),
        (lambda p: p - ctypes.cast(p, ctypes.POINTER(ctypes.c_int8)), "int32* and int8*"),
        (lambda p: ctypes.cast(p, ctypes.c_float), "between pointers and integers"),
        (lambda p: ctypes.cast(p, ctypes.c_char_p), "expected a dtype"),
        (lambda p: ctypes.pointer(p[0]), "only an array or a record has an address"),
    ],
)
def test_what_has_no_meaning_is_refused(refusal, function, message):
    assert message in refusal(function, INTS)
