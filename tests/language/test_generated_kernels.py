"""Random kernels against a reference evaluation that models the typing rules with NumPy and Python integers.

CUPOLA_FUZZ_EXAMPLES and CUPOLA_FUZZ_SEED make the run longer or different.
"""

import operator
import os
from collections import namedtuple
from unittest import mock

import numpy as np
from cupola import cuda
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

INTEGERS = [np.dtype(code) for code in "i1 i2 i4 i8 u1 u2 u4 u8".split()]
I8, U8, F4, F8, BOOL = map(np.dtype, "i8 u8 f4 f8 ?".split())
NUMBERS = [*INTEGERS, F4, F8]
THREADS, ROWS, COLUMNS = 4, 5, 7
EXAMPLES = int(os.environ.get("CUPOLA_FUZZ_EXAMPLES", 25))

# `run` takes the variables. Its result is a Python int, or a NumPy float of the type.
Expression = namedtuple("Expression", "text type run")
Statement = namedtuple("Statement", "lines run")
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}


def convert(value, source, target):
    if target.kind == "f":
        return np.array(value, source).astype(target)[()]
    bits = 8 * target.itemsize
    low = -(1 << bits - 1) if target.kind == "i" else 0
    return (int(value) - low) % (1 << bits) + low


def arithmetic_type(a, b):
    if "f" not in (a.kind, b.kind):
        return U8 if a.kind == b.kind == "u" else I8
    return F4 if all(each in map(np.dtype, "? i1 u1 i2 f4".split()) for each in (a, b)) else F8


def literal(value):
    return Expression(f"({value!r})", F8 if isinstance(value, float) else I8, lambda _: np.array(value)[()].item())


def cast(e, target):
    if e.type.kind == "f" and target.kind != "f":  # Out of range, the result is the device's own.
        text = f"np.{target}(min(max({e.text}, 0.0), 100.0))"
        return Expression(text, target, lambda v: int(np.fmin(np.fmax(e.run(v), 0), 100)))
    return Expression(f"np.{target}({e.text})", target, lambda v: convert(e.run(v), e.type, target))


def as_integer(e):
    return cast(e, I8) if e.type.kind == "f" else e


def binary(symbol, a, b):
    if symbol not in ("+", "-", "*", "/"):
        a, b = as_integer(a), as_integer(b)
    result = arithmetic_type(a.type, b.type)
    if symbol == "/" and result.kind != "f":
        result = F8
    # A float product goes through abs(), which keeps it from being fused with a sum.
    outer = abs if symbol in "*/" and result.kind == "f" else None
    apply = ARITHMETIC.get(symbol, operator.truediv)

    def run(v):
        value = apply(convert(a.run(v), a.type, result), convert(b.run(v), b.type, result))
        return convert(outer(value) if outer else value, result, result)

    return Expression(f"{'abs' if outer else ''}({a.text} {symbol} {b.text})", result, run)


def shift(left, a, b):
    a, count = as_integer(a), binary("&", b, literal(127))
    result = arithmetic_type(a.type, a.type)
    apply = operator.lshift if left else operator.rshift
    text = f"({a.text} {'<<' if left else '>>'} {count.text})"
    return Expression(text, result, lambda v: convert(apply(a.run(v), count.run(v)), result, result))


def compare(symbol, a, b):
    common = arithmetic_type(a.type, b.type)

    def run(v):
        x, y = (convert(e.run(v), e.type, common) if common.kind == "f" else e.run(v) for e in (a, b))
        return bool(COMPARISONS[symbol](x, y))

    return Expression(f"({a.text} {symbol} {b.text})", BOOL, run)


def choose(condition, a, b):
    joined = np.promote_types(a.type, b.type)

    def run(v):
        taken = a if condition.run(v) else b
        return convert(taken.run(v), taken.type, joined)

    # The condition also depends on the thread, since a constant one would leave the other side untyped.
    text = f"({a.text} if {condition.text} ^ (t < 0) else {b.text})"
    return Expression(text, joined, run)


def index(e, extent):
    """Any index that is valid for the axis, negative ones too."""
    return binary("-", binary("%", cast(e, I8), literal(2 * extent)), literal(extent))


@st.composite
def expressions(draw, variables, depth=3):
    sub = expressions(variables, depth - 1)
    form = draw(st.sampled_from("variable variable literal binary binary binary other load guarded view".split()))
    if depth == 0 or form == "variable":
        name = draw(st.sampled_from(sorted(variables.keys() - {"a"})))
        return Expression(name, variables[name], lambda v: v[name])
    if form == "literal":
        return literal(
            draw(st.sampled_from([0, 1, -1, 2, 3, -7, 255, 2**30, 2**31, -(2**31), 3 * 2**40 + 1, 0.5, -2.75]))
        )
    if form == "binary":
        return binary(draw(st.sampled_from([*ARITHMETIC, "/"])), draw(sub), draw(sub))
    if form == "load":
        i, j = index(draw(sub), ROWS), index(draw(sub), COLUMNS)
        return Expression(f"a[{i.text}, {j.text}]", variables["a"], lambda v: item(v["a"][i.run(v), j.run(v)]))
    if form == "guarded":
        j, low = cast(draw(sub), I8), draw(st.sampled_from([0, -COLUMNS]))
        zero = cast(literal(0), variables["a"])
        text = f"(a[t, {j.text}] if {low} <= {j.text} < w else {zero.text})"

        def load(v):
            return item(v["a"][v["t"], j.run(v)]) if low <= j.run(v) < COLUMNS else zero.run(v)

        return Expression(text, variables["a"], load)
    if form == "view":
        start, stop, step = index(draw(sub), 9), index(draw(sub), 9), draw(st.sampled_from([1, 2, -1, -3]))

        def run(v):
            view = v["a"][-2, start.run(v) : stop.run(v) : step]
            return len(view) + (bool(view[-1] > 1) if len(view) else 0)

        return Expression(f"summary(a[-2, {start.text}:{stop.text}:{step}])", I8, run)
    match draw(st.integers(0, 3)):
        case 0:
            return cast(draw(sub), draw(st.sampled_from(NUMBERS)))
        case 1:
            return shift(draw(st.booleans()), draw(sub), draw(sub))
        case 2:
            return cast(draw(conditions(variables, depth - 1)), I8)
    return choose(draw(conditions(variables, depth - 1)), draw(sub), draw(sub))


def item(value):
    return value if value.dtype.kind == "f" else int(value)


def conditions(variables, depth=2):
    sub = expressions(variables, depth)
    return st.builds(compare, st.sampled_from(sorted(COMPARISONS)), sub, sub)


def block(statements):
    def run(v):
        return next((jump for statement in statements if (jump := statement.run(v))), None)

    return Statement(["    " + line for statement in statements for line in statement.lines], run)


@st.composite
def statements(draw, variables, depth=2, in_loop=False):
    form = draw(st.sampled_from("assign assign store if for jump".split()[: 3 if depth == 0 else 6 if in_loop else 5]))
    values = expressions(variables)
    if form == "assign":
        name = draw(st.sampled_from(["x", "y", "z"]))
        value = cast(draw(values), variables[name])
        return Statement([f"{name} = {value.text}"], lambda v: v.update({name: value.run(v)}))
    if form == "store":
        i, j, value = index(draw(values), ROWS), index(draw(values), COLUMNS), cast(draw(values), variables["a"])
        line = f"a[{i.text}][{j.text}] = {value.text}"
        return Statement([line], lambda v: v["a"].__setitem__((i.run(v), j.run(v)), value.run(v)))
    condition = draw(conditions(variables))
    if form == "jump":
        jump = draw(st.sampled_from(["break", "continue"]))
        return Statement([f"if {condition.text}: {jump}"], lambda v: jump if condition.run(v) else None)

    def body(inner, looping):
        return block(draw(st.lists(statements(inner, depth - 1, looping), min_size=1, max_size=3)))

    if form == "if":
        yes, no = body(variables, in_loop), body(variables, in_loop)
        lines = [f"if {condition.text}:", *yes.lines, "else:", *no.lines]
        return Statement(lines, lambda v: (yes if condition.run(v) else no).run(v))
    name, step = f"i{depth}", draw(st.sampled_from([1, 1, 2, -1, -3]))
    start, stop, inside = index(draw(values), 6), index(draw(values), 6), body({**variables, name: I8}, True)

    if draw(st.booleans()):  # Far from zero, where the loop's variable no longer fits in 32 bits.
        base = draw(st.sampled_from([Expression("n", I8, lambda v: v["n"]), literal(2**31 - 3), literal(-(2**32))]))
        start, stop = binary("+", start, base), binary("+", stop, base)

    def run(v):
        for value in range(start.run(v), stop.run(v), step):
            v[name] = value
            if inside.run(v) == "break":
                break

    return Statement([f"for {name} in range({start.text}, {stop.text}, {step}):", *inside.lines], run)


@st.composite
def programs(draw):
    variables = {name: draw(st.sampled_from(NUMBERS)) for name in "axyz"} | {
        "t": I8,
        "n": I8,
        "w": I8,
        "lane": np.dtype("i4"),
    }
    return variables, block(draw(st.lists(statements(variables), min_size=2, max_size=5)))


@cuda.jit(device=True)
def summary(view):
    return len(view) + (view[-1] > 1 if len(view) else False)


@seed(int(os.environ.get("CUPOLA_FUZZ_SEED", 0)))
@settings(
    max_examples=EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(
    programs(), st.sampled_from("CF"), st.sampled_from([0, 5, -3, 2**30 - 1, 2**31, -(2**40)]), st.integers(0, 2**16)
)
def test_generated_kernels_agree_with_the_reference(program, order, n, data_seed):
    variables, body = program
    random = np.random.default_rng(data_seed)

    def sample(name, *shape):
        raw = random.integers(-(2**63), 2**63, shape) >> random.integers(0, 64, shape)
        return (raw / 4 if variables[name].kind == "f" else raw).astype(variables[name])

    start = [np.asarray(sample("a", THREADS, ROWS, COLUMNS), order=order), *(sample(name, THREADS) for name in "xyz")]
    expected = [array.copy() for array in start]
    with np.errstate(all="ignore"):
        for t in range(THREADS):
            v = {name: item(array[t]) for name, array in zip("xyz", expected[1:], strict=True)}
            v.update(t=t, n=n, a=expected[0][t], w=COLUMNS, lane=t % (THREADS // 2))
            body.run(v)
            for name, array in zip("xyz", expected[1:], strict=True):
                array[t] = v[name]

    head = [
        "def kernel(data, xs, ys, zs, n):",
        "    t, lane, w = cuda.grid(1), cuda.threadIdx.x, data.shape[2]",
        "    a, x, y, z = data[t], xs[t], ys[t], zs[t]",
    ]
    source = "\n".join([*head, *body.lines, "    xs[t], ys[t], zs[t] = x, y, z"])
    scope = {"cuda": cuda, "np": np, "summary": summary}
    exec(source, scope)
    for specialize in "10":
        arrays = [cuda.to_device(array) for array in start]
        with mock.patch.dict(os.environ, CUPOLA_SPECIALIZE=specialize):
            cuda.jit(scope["kernel"], cache=False)[2, THREADS // 2](*arrays, n)
        for got, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(got.copy_to_host(), wanted, f"specialize={specialize} {variables}\n{source}")
