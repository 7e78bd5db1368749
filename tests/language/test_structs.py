"""`ctypes` judges the layouts and the values."""

import copy
import ctypes
import pickle

import numpy as np
import pytest
from cupola import cuda, errors, types
from cupola.cuda.experimental import struct, union

Bits = struct([("low", types.uint32, 4), (None, types.uint32, 3), ("high", types.int32, 9)], name="Bits")
Word = union(
    [("whole", types.uint32), ("real", types.float32), ("halves", types.UniTuple(types.uint16, 2)), ("bits", Bits)],
    "Word",
)


class TheirBits(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint32, 4), ("padding", ctypes.c_uint32, 3), ("high", ctypes.c_int32, 9))


class TheirWord(ctypes.Union):
    _fields_ = (
        ("whole", ctypes.c_uint32),
        ("real", ctypes.c_float),
        ("halves", ctypes.c_uint16 * 2),
        ("bits", TheirBits),
    )


LAYOUTS = {
    "padded": [("a", ctypes.c_int8), ("b", ctypes.c_double), ("c", ctypes.c_uint16)],
    "bytes": [("a", ctypes.c_bool), ("b", ctypes.c_uint8), ("c", ctypes.c_int8)],
    "bits": [("a", ctypes.c_uint32, 20), ("b", ctypes.c_int32, 20), ("c", ctypes.c_int32, 12)],
    "wide bits": [("a", ctypes.c_uint64, 64), ("b", ctypes.c_int64, 1), ("c", ctypes.c_uint64, 63)],
    "whole signed": [("a", ctypes.c_int64, 64), ("b", ctypes.c_uint64), ("c", ctypes.c_int64, 63)],
    "mixed": [("a", ctypes.c_uint16, 3), ("b", ctypes.c_int16, 13), ("c", ctypes.c_float)],
}


@pytest.mark.parametrize("numpy_rules", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_struct_has_the_bytes_and_the_values_of_c(layout, numpy_rules):
    ours, theirs = struct(LAYOUTS[layout]), type("Theirs", (ctypes.Structure,), {"_fields_": LAYOUTS[layout]})

    @cuda.jit(numpy_rules=numpy_rules)
    def fill(numbers, items, values):
        i = cuda.grid(1)
        made = ours(numbers[i, 0], c=-1)
        made.b = numbers[i, 1]
        made.c = numbers[i, 2]
        items[i] = made
        values[i] = items[i].a, items[i].b, made.c

    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, (32, 3)) >> np.arange(0, 64, 2)[:, None]
    items = np.zeros(32, cuda.dtype_of(ours))
    values = np.zeros(32, [(name, kind) for name, kind, *_ in LAYOUTS[layout]])
    fill[1, 32](numbers, items, values)
    assert items.dtype.alignment == ctypes.alignment(theirs)
    for row, item, value in zip(numbers.tolist(), items, values.tolist(), strict=True):
        expected, read = theirs(*row), ours.from_buffer_copy(item)
        assert bytes(expected) == item.tobytes() == bytes(ours(*row))
        assert (expected.a, expected.b, expected.c) == value == (read.a, read.b, read.c)


def test_bit_fields_of_several_types_lie_as_in_cuda_cpp():
    core = pytest.importorskip("cupola.core")
    source = """
    struct S { char a; unsigned b : 4; short : 0; unsigned char c : 7; long long : 3; short d : 14; };
    extern "C" __global__ void fill(S* s, int* size) { s->a = 1, s->b = 9, s->c = 77, s->d = -2, *size = sizeof(S); }
    """
    members = [("a", "int8"), ("b", "uint32", 4), (None, "int16", 0), ("c", "uint8", 7), (None, "int64", 3)]
    ours = struct([*members, ("d", "int16", 14)])(1, 9, 77, -2)
    data, size = cuda.to_device(np.zeros(32, np.uint8)), cuda.to_device(np.zeros(1, np.int32))
    kernel = core.Program(source, "c++").compile("cubin").get_kernel("fill")
    core.launch(core.Device().default_stream, core.LaunchConfig(grid=1, block=1), kernel, data, size)
    assert data.copy_to_host()[: size[0]].tobytes() == bytes(ours)


def _play(word, other, x):
    word.real = x
    word.bits.high -= 300
    word.halves[0] ^= 1
    bits = other.bits
    bits.low = word.halves[1]
    other.bits = bits
    before = other.whole
    other.bits = word.bits
    word.halves = (3, 70000)
    return word.whole, before, other.whole, other.bits.high, bits.low


def test_the_members_of_a_union_share_their_bits(evaluate):
    expected = _play(TheirWord(), TheirWord(0xFFFF), -1.7)
    assert evaluate(lambda x: _play(Word(), Word(whole=0xFFFF), x), -1.7) == expected
    assert _play(Word(), Word(0xFFFF), -1.7) == expected


def test_an_argument_or_a_global_is_read_only_and_its_copy_is_not(evaluate, refusal):
    given, theirs = Word(whole=0x7FA01234), TheirWord(0x7FA01234)  # A signalling NaN keeps its bits.

    def read(word):
        own = word.copy()
        own.bits.low += 1
        return word.whole, word.bits.high, word.halves[1], given.bits.low, given.halves[0], own.whole, own == word

    expected = theirs.whole, theirs.bits.high, theirs.halves[1], theirs.bits.low, theirs.halves[0], theirs.whole + 1
    assert evaluate(read, given) == (*expected, False)

    def whole(word):
        word.whole = 1

    def inner(word):
        word.bits.low = 1

    def item(word):
        word.halves[0] = 1

    def captured(word):
        given.bits.low = 1

    for change in whole, inner, item, captured:
        assert "read-only" in refusal(change, types.typeof(given))


def test_an_instance_has_an_address(evaluate):
    def function(x):
        word = Word(real=x)
        ctypes.cast(types.ptr(word), ctypes.POINTER(ctypes.c_uint8))[3] ^= 0x80
        return ctypes.pointer(word)[0].real

    assert evaluate(function, 2.5) == -2.5


def test_instances_travel():
    @cuda.jit
    def kernel(words):
        p = ctypes.cast(words, ctypes.POINTER(Word)) + 1
        p[0].bits = Bits(high=words[0].bits.high + 1)

    first = Word(bits=Bits(3, -8))
    words = cuda.to_device([pickle.loads(pickle.dumps(first)), Word()])
    pickle.loads(pickle.dumps(kernel))[1, 1](words)
    assert words.copy_to_host().tobytes() == bytes(TheirBits(3, 0, -8)) + bytes(TheirBits(0, 0, -7))
    copy.copy(first).whole = 0
    assert repr(first.bits) == "Bits(low=3, high=-8)"
    assert cuda.compile_cubin(kernel, (types.typeof(words),), cc=(9, 0)).startswith(b"\x7fELF")


@pytest.mark.parametrize(("name", "value"), [("whole", 1.5), ("bits", Word())])
def test_a_member_takes_only_its_own_kind(refusal, name, value):
    with pytest.raises(TypeError):
        setattr(Word(), name, value)

    def change(value):
        setattr(Word(), name, value)

    assert ("must be an integer" if name == "whole" else "cannot store") in refusal(change, types.typeof(value))


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ([], ValueError, "needs a member"),
        ("Name", TypeError, "a list of members and then a name"),
        ([("a",)], TypeError, "a name, a type"),
        ([("a", "int8"), ("a", "int8")], ValueError, "two members named a"),
        ([("a=1", "int8")], ValueError, "cannot be the name"),
        ([(None, "int8")], ValueError, "cannot be the name"),
        ([("_size_", "int8")], ValueError, "reserved"),
        ([("a", "int8", 9)], ValueError, "cannot have 9 bits"),
        ([("a", "int8", 0)], ValueError, "cannot have 0 bits"),
        ([("a", "float32", 3)], TypeError, "must be an integer"),
        ([("a", "float32[:]")], TypeError, "not a number"),
        ([("a", types.tf32)], errors.TypingError, "cannot be represented"),
    ],
)
def test_bad_members_are_refused(members, error, message):
    with pytest.raises(error, match=message):
        struct(members)
