"""Extensions that are written for Numba work in kernels. Numba's CPU compiler is the judge."""

import math
import operator

import cupola
import numpy as np
import pytest
from cupola import cuda
from cupola.errors import TypingError

numba = pytest.importorskip("numba")

from llvmlite import ir  # noqa: E402
from numba import extending, types  # noqa: E402
from numba.core import cgutils, imputils  # noqa: E402
from numba.core.typeconv import Conversion  # noqa: E402
from numba.core.typing import templates  # noqa: E402


class Window:
    """Every `step`th item of an array."""

    def __init__(self, data, step):
        self.data, self.step = data, step


class WindowType(types.IterableType, types.Sized):
    def __init__(self):
        super().__init__("Window")

    @property
    def iterator_type(self):
        return CursorType()


class CursorType(types.SimpleIteratorType):
    def __init__(self):
        super().__init__("WindowCursor", types.float64)


class FixedType(types.Type):
    """A number with 16 bits after the point."""

    def __init__(self):
        super().__init__("Fixed")

    def can_convert_from(self, context, other):
        return Conversion.safe if other == types.float64 else None

    can_convert_to = can_convert_from


WINDOW, FIXED, VECTOR = WindowType(), FixedType(), types.float64[:]


def struct_model(cls, **members):
    extending.register_model(cls)(lambda manager, of: extending.models.StructModel(manager, of, list(members.items())))


struct_model(WindowType, data=VECTOR, step=types.int64)
struct_model(CursorType, window=WINDOW, position=types.EphemeralPointer(types.int64))
extending.register_model(FixedType)(lambda manager, of: extending.models.PrimitiveModel(manager, of, ir.IntType(32)))
extending.make_attribute_wrapper(WindowType, "data", "data")
extending.make_attribute_wrapper(WindowType, "step", "step")
extending.typeof_impl.register(Window)(lambda value, context: WINDOW)
extending.type_callable(Window)(lambda context: lambda data, step: WINDOW)


@extending.lower_builtin(Window, types.Array, types.Integer)
def make_window(context, builder, sig, args):
    window = context.make_helper(builder, WINDOW)
    window.data = context.cast(builder, args[0], sig.args[0], VECTOR)
    window.step = context.cast(builder, args[1], sig.args[1], types.int64)
    return imputils.impl_ret_borrowed(context, builder, WINDOW, window._getvalue())


def count_items(context, builder, window):
    count = lambda data, step: (len(data) + step - 1) // step  # noqa: E731
    return context.compile_internal(builder, count, types.int64(VECTOR, types.int64), [window.data, window.step])


def read_item(context, builder, window, index):
    read = context.get_function(operator.getitem, types.float64(VECTOR, types.int64))
    return read(builder, [window.data, builder.mul(index, window.step)])


@templates.infer_global(len)
class Length(templates.ConcreteTemplate):
    cases = (types.int64(WINDOW),)


@templates.infer_global(operator.getitem)
class Item(templates.AbstractTemplate):
    def generic(self, args, kws):
        if args[0] == WINDOW and isinstance(args[1], types.Integer):
            return types.float64(WINDOW, types.int64)
        if args[0] == WINDOW and isinstance(args[1], types.SliceType):
            return WINDOW(*args)
        if args[0] == WINDOW and isinstance(args[1], types.StringLiteral):
            return types.Optional(types.float64)(*args)
        return None


@extending.lower_builtin(len, WindowType)
def length(context, builder, sig, args):
    return count_items(context, builder, context.make_helper(builder, WINDOW, args[0]))


@extending.lower_builtin(operator.getitem, WindowType, types.Integer)
def item(context, builder, sig, args):
    window = context.make_helper(builder, WINDOW, args[0])
    with builder.if_then(builder.icmp_unsigned(">=", args[1], count_items(context, builder, window))):
        context.call_conv.return_user_exc(builder, IndexError, ("outside the window",))
    return read_item(context, builder, window, args[1])


@extending.lower_builtin(operator.getitem, WindowType, types.SliceType)
def part(context, builder, sig, args):
    window = context.make_helper(builder, WINDOW, args[0])
    window.data = context.get_function(operator.getitem, VECTOR(VECTOR, sig.args[1]))(builder, [window.data, args[1]])
    return window._getvalue()


@extending.lower_builtin(operator.getitem, WindowType, types.StringLiteral)
def named_item(context, builder, sig, args):
    if sig.args[1].literal_value != "first":
        return context.make_optional_none(builder, types.float64)
    first = read_item(context, builder, context.make_helper(builder, WINDOW, args[0]), cgutils.intp_t(0))
    return context.make_optional_value(builder, types.float64, first)


@extending.lower_builtin("getiter", WindowType)
def start(context, builder, sig, args):
    cursor = context.make_helper(builder, CursorType())
    cursor.window, cursor.position = args[0], cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return imputils.impl_ret_borrowed(context, builder, CursorType(), cursor._getvalue())


@extending.lower_builtin("iternext", CursorType)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def advance(context, builder, sig, args, result):
    cursor = context.make_helper(builder, CursorType(), args[0])
    window, position = context.make_helper(builder, WINDOW, cursor.window), builder.load(cursor.position)
    result.set_valid(more := builder.icmp_signed("<", position, count_items(context, builder, window)))
    with builder.if_then(more):
        result.yield_(read_item(context, builder, window, position))
        builder.store(builder.add(position, cgutils.intp_t(1)), cursor.position)


@extending.intrinsic
def cursor_of(typingctx, window):
    return CursorType()(window), start


@templates.infer_getattr
class Methods(templates.AttributeTemplate):
    key = WindowType

    @templates.bound_function("window.scaled")
    def resolve_scaled(self, owner, args, kws):
        return types.float64(types.int64, types.float64)


@extending.lower_builtin("window.scaled", WindowType, types.int64, types.float64)
def scaled(context, builder, sig, args):
    return builder.fmul(read_item(context, builder, context.make_helper(builder, WINDOW, args[0]), args[1]), args[2])


@extending.overload_method(WindowType, "total")
def total(window, start=0.0):
    def add_up(window, start=0.0):
        for value in window:
            start += value
        return start

    return add_up


@extending.overload(operator.neg)
def reverse(window):
    return (lambda window: Window(window.data[::-1], window.step)) if window == WINDOW else None


@extending.lower_cast(types.float64, FixedType)
def to_fixed(context, builder, given, wanted, value):
    return builder.fptosi(builder.fmul(value, value.type(65536)), ir.IntType(32))


@extending.lower_cast(FixedType, types.float64)
def from_fixed(context, builder, given, wanted, value):
    return builder.fdiv(builder.sitofp(value, ir.DoubleType()), ir.DoubleType()(65536))


@extending.intrinsic
def fixed(typingctx, number):
    return FIXED(FIXED), lambda context, builder, sig, args: args[0]


@extending.intrinsic
def raw(typingctx, number):
    return types.int32(FIXED), lambda context, builder, sig, args: args[0]


@extending.intrinsic
def boxed(typingctx, value):
    return types.CPointer(value)(value), lambda context, builder, sig, args: cgutils.alloca_once_value(builder, args[0])


@extending.intrinsic(prefer_literal=True)
def digits(typingctx, number, base=10):
    if not isinstance(number, types.IntegerLiteral):
        raise numba.errors.RequireLiteralValue(number)
    count = len(str(number.literal_value))
    emit = lambda context, builder, sig, args: builder.mul(args[1], cgutils.intp_t(count))  # noqa: E731
    return types.int64(number, types.int64), emit


@extending.intrinsic
def swapped(typingctx, *pair):
    both = types.Tuple(pair)

    def emit(context, builder, sig, args):
        return context.make_tuple(builder, sig.return_type, cgutils.unpack_tuple(builder, args[0])[::-1])

    return types.Tuple(pair[::-1])(both), emit


@extending.intrinsic
def angle(typingctx, y, x):
    return x(y, x), lambda context, builder, sig, args: context.get_function(math.atan2, sig)(builder, args)


@extending.intrinsic
def positive(typingctx, x):
    def emit(context, builder, sig, args):
        with builder.if_then(builder.fcmp_ordered("<", args[0], args[0].type(0))):
            context.call_conv.return_user_exc(builder, ArithmeticError, ("it is below {} zero",))
        return args[0]

    return x(x), emit


def loop(a):
    found = 0.0
    for value in Window(a, 3):
        found = 2 * found + value
    return found


def loop_twice(a):
    found = 0.0
    for x in Window(a, 4):
        for y in Window(a, 5):
            found += x * y
    return found


def loop_sees_stores(a):
    for position, value in enumerate(Window(a, 1)):
        a[min(position + 1, len(a) - 1)] += value
    return a[-1]


def loop_without_length(a):
    found = 0.0
    for value in cursor_of(Window(a, 2)):
        found = 3 * found + value
    return found


def carried(a):
    window = Window(a, 1)
    while len(window) > 3:
        window = window[1:-1] if window[0] > 2 else window[2:]
    return window[0]


def stack_outlives_the_call(a):
    first, second = boxed(a[1]), boxed(a[2])
    second[0] += 100
    return first[0] * second[0]


PROGRAMS = {
    "attribute": lambda a: Window(a, 2).step + Window(a, 2).data[1],
    "item": lambda a: Window(a, 2)[np.int8(3)],
    "length": lambda a: len(Window(a, 4)),
    "slices": lambda a: Window(a, 2)[1:][2] + Window(a, 1)[::-2][1] + Window(a, 1)[:-3:2][1],
    "literal": lambda a: Window(a[3:], 2)["first"] + (Window(a, 2)["other"] is None),
    "method": lambda a: Window(a, 3).scaled(2, 10),
    "overloaded method": lambda a: Window(a, 2).total() + Window(a, 3).total(start=0.5),
    "operator": lambda a: (-Window(a, 2))[1],
    "conversion": lambda a: raw(a[3] / 8),
    "arithmetic by conversion": lambda a: math.sqrt(fixed(a[3] / 3) / 7) + (fixed(a[1]) < 5),
    "mathematics": lambda a: round(angle(a[1], a[2]), 12),
    "keywords": lambda a: digits(1234) + digits(56, base=7),
    "tuples": lambda a: swapped(a[2], 3 + 2j, True)[1].imag + swapped(a[2], 5)[1],
    **{each.__name__: each for each in (loop, loop_twice, loop_sees_stores, loop_without_length, carried)},
    "stack": stack_outlives_the_call,
}


def on_device(function, argument, **options):
    @cuda.jit(**options)
    def kernel(a, out):
        out[0] = function(a)

    out = np.full(1, -1.0)
    kernel[1, 1](argument, out)
    return out[0]


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}, {"lineinfo": True}], ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_what_numba_gives(name, options):
    data = np.arange(1.0, 12.0) ** 2
    assert on_device(PROGRAMS[name], data.copy(), **options) == numba.njit(PROGRAMS[name])(data)


@pytest.mark.parametrize(("order", "key"), [("C", ()), ("F", ()), ("C", np.s_[::2, 1:, ::-1])], ids=["C", "F", "A"])
def test_an_extension_sees_all_the_fields_of_an_array(order, key):
    @extending.intrinsic
    def fields(typingctx, a):
        def emit(context, builder, sig, args):
            array = context.make_array(a)(context, builder, args[0])
            numbers = [*cgutils.unpack_tuple(builder, array.strides), array.nitems, array.itemsize]
            return context.make_tuple(builder, sig.return_type, numbers)

        return types.UniTuple(types.int64, 5)(a), emit

    @cuda.jit
    def kernel(a, out):
        out[:] = fields(a)

    host, out = np.zeros((3, 4, 5), np.int16, order), np.zeros(5, np.int64)
    kernel[1, 1](cuda.to_device(host)[key], out)
    assert tuple(out) == numba.njit(lambda a: fields(a))(host[key])


def test_an_exception_of_an_extension_reaches_the_caller():
    assert on_device(lambda a: positive(a[0]), np.ones(1)) == 1
    with pytest.raises(ArithmeticError, match=r"below \{\} zero"):
        on_device(lambda a: positive(a[0]), -np.ones(1))


def test_an_index_out_of_bounds_ends_the_thread_and_is_reported_on_request():
    beyond = lambda a: Window(a, 2)[5]  # noqa: E731
    assert on_device(beyond, np.ones(4)) == -1
    with pytest.raises(IndexError, match="outside the window"):
        on_device(beyond, np.ones(4), boundscheck=True)


class Handler:
    def __init__(self, of=None):
        self.of = of or types.Tuple([VECTOR, types.int64])

    def prepare_args(self, ty, val, stream, retr):
        return (self.of, (val.data, val.step)[: len(self.of)]) if ty is WINDOW else (ty, val)


@pytest.mark.parametrize("place", [cuda.to_device, np.copy])
def test_a_handler_spells_out_an_argument(place):
    @cuda.jit(extensions=[Handler()])
    def kernel(window):
        window.data[0] = window.total()

    for step in (2, 3):
        data = place(np.arange(10.0))
        kernel[1, 1](Window(data, step))
        assert data[0] == np.arange(10.0)[::step].sum()
    assert len(kernel.overloads) == 1


def test_an_argument_must_fit_the_data_model():
    step = lambda window: window.step  # noqa: E731
    with pytest.raises(TypeError, match="argument handler"):
        on_device(step, Window(np.zeros(3), 1))
    for handler, data in ((Handler(types.Tuple([VECTOR])), np.zeros(3)), (Handler(), np.zeros(3, np.float32))):
        with pytest.raises(TypeError, match="data model has other members"):
            on_device(step, Window(data, 1), extensions=[handler])


def test_values_of_a_librarys_type_lie_in_arrays():
    def through_memory(a):
        numbers = cuda.shared.array(3, FIXED)
        for i in range(3):
            numbers[i] = a[i]
        return raw(numbers[0]) + raw(numbers[2])

    assert on_device(through_memory, np.array([0.5, 1.0, 2.0])) == 2.5 * 65536


def test_a_global_is_made_by_its_lowering():
    class Gain:
        value = 1.5

    extending.typeof_impl.register(Gain)(lambda value, context: FIXED)
    imputils.lower_constant(FixedType)(lambda context, builder, of, gain: ir.IntType(32)(int(gain.value * 65536)))
    gain = Gain()
    program = lambda a: raw(gain)  # noqa: E731
    assert on_device(program, np.zeros(1)) == numba.njit(program)(0)


def test_the_cache_tells_apart_what_an_extension_generates():
    def giving(number):
        constant = extending.intrinsic(lambda typingctx: (types.int64(), lambda *given: cgutils.intp_t(number)))
        return lambda a: constant()

    assert [on_device(giving(number), np.zeros(1)) for number in (1, 2)] == [1, 2]


def test_what_an_extension_stores_reaches_the_host():
    @extending.intrinsic
    def poke(typingctx, a):
        def emit(context, builder, sig, args):
            builder.store(ir.DoubleType()(5), context.make_array(a)(context, builder, args[0]).data)

        return types.none(a), emit

    data = np.zeros(2)
    assert on_device(lambda a: (a[0], poke(a), a[0])[2], data) == 5
    assert list(data) == [5, 0]


def test_operations_share_a_variable_by_its_name():
    @extending.intrinsic
    def count(typingctx, step):
        def emit(context, builder, sig, args):
            counter = builder.module.globals.get("tally") or ir.GlobalVariable(builder.module, cgutils.intp_t, "tally")
            counter.initializer = cgutils.intp_t(0)
            builder.store(builder.add(builder.load(counter), context.cast(builder, *args, step, types.intp)), counter)
            return builder.load(counter)

        return types.intp(step), emit

    program = lambda a: count(np.int8(1)) + count(np.int32(10)) + count(np.int8(1))  # noqa: E731
    assert on_device(program, np.zeros(1)) == numba.njit(program)(0)


def allocate(context, builder, sig, args):
    return builder.ptrtoint(context.nrt.meminfo_alloc(builder, args[0]), cgutils.intp_t)


def call_helper(context, builder, sig, args):
    helper = cgutils.get_or_insert_function(builder.module, ir.FunctionType(cgutils.intp_t, []), "numba_get_pid")
    return builder.call(helper, [])


def leave_a_block_open(context, builder, sig, args):
    builder.branch(builder.append_basic_block())
    return args[0]


@pytest.mark.parametrize(
    ("emit", "cause"),
    [
        (allocate, "needs Numba's runtime"),
        (call_helper, "needs Numba's runtime, for numba_get_pid"),
        (lambda context, builder, sig, args: context.get_python_api(builder), "Python interpreter"),
        (lambda context, builder, sig, args: ir.DoubleType()(1), "declares a result of type int64"),
        (leave_a_block_open, "not valid"),
        (lambda context, builder, sig, args: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_what_cannot_run_is_refused_under_the_extensions_name(emit, cause):
    @extending.intrinsic
    def troubled(typingctx, n):
        return types.int64(types.int64), emit

    with pytest.raises(TypingError, match=f"(?s)the extension {__name__}.troubled .*{cause}"):
        on_device(lambda a: troubled(8), np.zeros(1))


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (lambda a: Window(a, 1).width, "Unknown attribute 'width' of Window"),
        (lambda a: Window(a, 1) + 1, "Window"),
        (lambda a: Window(a, 1), "cannot convert Window to float64"),
        (lambda a: digits(len(a)), "literal"),
        (lambda a: len(tuple(enumerate(cursor_of(Window(a, 1))))), "has no length"),
    ],
)
def test_what_an_extension_does_not_offer_is_refused(program, cause):
    with pytest.raises(TypingError, match=cause):
        on_device(program, np.zeros(1))


def test_a_lowering_for_numba_cuda_mlir_is_refused_only_where_it_is_used():
    def halve(x): ...

    template = templates.make_concrete_template("halve", halve, [types.float64(types.float64)])
    cupola.extending.typing_registry.register_global(halve, types.Function(template))
    cupola.extending.lowering_registry.lower(halve, types.float64)(lambda builder, target, args, kwargs: None)
    with pytest.raises(TypingError, match=r"halve cannot run in a kernel: .* bindings of MLIR"):
        on_device(lambda a: halve(a[0]), np.ones(1))


def test_our_intrinsic_takes_numbas_form():
    @cupola.extending.intrinsic
    def widened(typingctx, x):
        return types.float64(x), lambda context, builder, sig, args: context.cast(builder, args[0], x, types.float64)

    assert on_device(lambda a: widened(a[0]), np.array([0.1], np.float16)) == np.float16(0.1)


def test_a_lowering_calls_linked_code_through_a_declaration():
    from cupola.cuda import cudadecl, cudaimpl

    source = cuda.CUSource("""
        extern "C" __device__ int pair_of(float2* result, int* x) { *result = make_float2(*x, -*x); return 0; }""")
    linked = cuda.declare_device("pair_of", cuda.float32x2(types.CPointer(types.int32)), link=source)

    def pair(x): ...

    template = templates.make_concrete_template("pair", pair, [templates.signature(cuda.float32x2, types.int32)])
    cudadecl.register_global(pair, types.Function(template))

    @cudaimpl.lower(pair, types.int32)
    def lower_pair(context, builder, sig, args):
        inner = templates.signature(cuda.float32x2, types.CPointer(types.int32))
        return context.compile_internal(
            builder, lambda p: linked(p), inner, [cgutils.alloca_once_value(builder, *args)]
        )

    assert on_device(lambda a: pair(a[0]).x * 10 + pair(a[0]).y, np.array([7])) == 63


def test_a_program_that_extends_nothing_imports_no_numba(run_python):
    script = """
        import sys
        import numpy as np
        from cupola import cuda, extending
        import cupola.cuda.random

        @cuda.jit
        def kernel(a):
            a[0] = a.sum()

        kernel[1, 1](np.ones(3))
        assert not {"numba", "llvmlite", "dask"} & set(sys.modules)
    """
    run_python(script=script)
