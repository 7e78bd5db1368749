"""Random kernels of views, overlapping stores, temporaries, carried arrays and iterators, tuples and records.

Every vector of a program has one length K, and every matrix is K by K. The numbers are whole, so that no order of
summing can show.
"""

from __future__ import annotations

from collections.abc import Sequence

from judges.choices import Choices, part
from judges.numpy_judge import Program
from judges.source import Lines, Statements, kernel_source, names_in

# In a form, {v} is a vector that can be stored into, and {V} any vector of the program's dtype. {m} and {M} are such
# matrices, {s} is a number of that dtype, {i} an index below K, and {k} is K as a constant or as an argument.
_VECTOR_VIEWS = [
    *("a[:{k}]", "a[{i} :][:{k}]", "a[1 : {k} + 1]", "a[-{k} :]", "a[::-1][:{k}]", "a[::2][:{k}]", "a[{k} : 0 : -1]"),
    *(
        "b[:{k}]",
        "b[1:][:{k}]",
        "{v}[::-1]",
        "{v}[:]",
        "{v}[...]",
        "{m}[{i}]",
        "{m}[:, {i}]",
        "{m}[-1]",
        "{m}[{i}, ::-1]",
    ),
    *("r[{i}]['v']", "r['x']", "r['v'][:, {i}]", "{v}.reshape(-1)", "{v}.reshape(1, -1)[0]", "{v}[:, None][:, 0]"),
    *("{fixed}.reshape(-1)[1 : {k} + 1]", "{fixed}.ravel()[:{k}]", "{fixed}.reshape(-1, order='F')[:{k}]"),
    *("pick({v}, {v}, {c})", "({v} if {c} else {v})", "({v}, {v})[{bit}]", "np.flip({v})", "np.asarray({v})"),
]
_FIXED_MATRICES = [  # NumPy and we agree on the layout of these, which decides whether a reshape is a view.
    *("m", "m.T", "m[::-1]", "m[::-1, ::-1]", "r['v']", "a[: {k} * {k}].reshape({k}, {k})"),
    *(
        "a[1 : {k} * {k} + 1].reshape(-1, {k})",
        "a[::2][: {k} * {k}].reshape({k}, {k})",
        "a.reshape({k}, -1)[:, 1 : {k} + 1]",
    ),
    *("a[::-1][: {k} * {k}].reshape({k}, {k})", "a[: {k} * {k}].reshape({k}, {k}, order='F')"),
    *("a.reshape({k}, 2, {k})[:, 1]", "a.reshape(2, {k}, {k}).transpose(1, 0, 2)[:, :1].reshape({k}, {k})"),
]
_MATRIX_VIEWS = [
    "{fixed}",
    "{fixed}",
    "{m}.T",
    "{m}[:, ::-1]",
    "{m}[::-1]",
    "{m}.swapaxes(0, 1)",
    "{m}.reshape({k}, {k})",
]
_NEW_VECTORS = [
    *("({V} + {V})", "({V} - {V})", "({V} * {small})", "({V} + {V} * {small})", "({small} * {V} - {V})", "(-{V})"),
    *("({V} + {s})", "{V}.copy()", "abs({V})", "np.maximum({V}, {V})", "np.where({V} > {V}, {V}, {V})", "({V} % T(7))"),
    *("np.zeros({k}, T)", "np.full({k}, {s}, T)", "np.arange({k}).astype(T)", "np.sort({V})", "np.array({tuple}, T)"),
    *("{V}[p]", "{V}[p[::-1]]", "np.take({V}, p)", "{M}.sum(axis={bit}).astype(T)", "{M}.max(axis={bit})"),
    *(
        "np.diagonal({M}).copy()",
        "np.cumsum({V}).astype(T)",
        "np.concatenate(({V}[1:], {V}[:1]))",
        "({M} % T(3) @ {V})",
    ),
    *("shifted({V}, {s})", "made({s})", "summed({V}, {i})", "({V} + {narrow}).astype(T)"),
]
_NARROW_VECTORS = [
    *(
        "{V}.astype(np.int64).astype(np.{narrow_type})",
        "({narrow} + {narrow})",
        "({narrow} * p.astype(np.{narrow_type}))",
    ),
    *("(~{narrow})", "(-{narrow})", "({narrow} >> np.uint8(1))", "(({V} > {V}) * p.astype(np.{narrow_type}))"),
]
_NEW_MATRICES = [
    *(
        "({M} + {M})",
        "({M} - {V})",
        "({V}[:, None] + {V})",
        "({M} * {small} + {M})",
        "{M}.copy()",
        "np.minimum({M}, {M})",
    ),
    *(
        "np.ones(({k}, {k}), T)",
        "{M}[p]",
        "np.outer({V} % T(3), {V})",
        "np.eye({k}, dtype=T)",
        "np.sort({M}, axis={bit})",
    ),
]
_NUMBERS = [
    *("{V}[{i}]", "{M}[{i}, {i}]", "T({V}.sum())", "T(({V} * ({V} % T(3))).sum())", "T(np.sum(({V} % T(5)) ** 2))"),
    *("{V}.min()", "max({V})", "T({M}.sum())", "T(np.dot({V} % T(3), {V}))", "r[{i}]['x']", "T({V}.argmax())"),
    *("T(next(it, T(0)))", "T({V}[{V} > {s}].sum())", "T(len(a[{i} :: 3]))", "{M}.flat[{i}]"),
]
_STATEMENTS = [
    *(
        "{v}[:] = {V}",
        "{v}[:] = {v}",
        "{m}[:] = {M}",
        "{m}[...] = {m}",
        "{m}[:] = {V}",
        "{v}[1:] = {v}[:-1]",
        "{v}[{i}] = {s}",
    ),
    *("{v}[:] {update} {V}", "{m}[:] {update} {M}", "{m}[:] {update} {v}", "{m}[{i}] {update} {s}", "{v}.fill({s})"),
    *(
        "np.add({V}, {v}, {v})",
        "np.subtract({m}, {M}, out={m})",
        "np.copyto({v}, {V})",
        "{v}.sort()",
        "{m}[{i}] = {tuple}",
    ),
    *("{x} = {V}", "{x} = {V}", "{x} = {x} + {V}", "{x} {update} {V}", "{x} {update} {V} * {small}", "x, y = y, x"),
    *("x, y = y, {V}", "{x} = z", "z = {V}", "w = {M}", "w {update} {M}", "w = w.T", "pair = ({V}, pair[0])"),
    *(
        "t = cuda.local.array(K, T); t[:] = {V}; {x} = t",
        "x, y = both({V}, {V})",
        "{x} = pair[{bit}]",
        "s = {s}",
        "s += {s}",
    ),
    *("{v}[p] = {V}", "{v}[p] {update} {V}", "{m}[p] = {M}", "{v}[{V} > {s}] = {s}", "p[p] = p[::-1]", "p[:] = p[p]"),
    *("p[p[::-1]] = {i}", "p[:] = np.argsort({V}, kind='stable')", "flags[:] = {V} > {V}", "flags[flags[::-1]] = {c}"),
    *("{v}[flags] = {V}[flags]", "{m}[0], {m}[-1] = {V}, {V}", "np.fill_diagonal({m}, {s})", "bump({v}, {V})"),
    *(
        "r[{i}] = r[{i}]",
        "r[0], r[-1] = r[-1], r[0]",
        "r[1:] = r[:-1]",
        "r[:] = r[::-1]",
        "r[:] = r[p]",
        "item = r[{i}]",
    ),
    *("item['x'] += {s}", "item['v'] = {V}", "r[{i}] = ({s}, {V})", "r[{i}] = item", "first['x'] += {s}"),
    *("it = iter({V})", "it, other = iter({V}), it", "it, other = other, it", "s += T(next(other, T(0)))"),
    "windows({v})[...] {update} {small}",
]
_LOOPS = [
    *("for {0} in range({k}):", "for {0} in range(2):", "for {0} in p:", "for {0}, s in enumerate({V}):"),
    *(
        "for {0}, {x} in enumerate({M}):",
        "for {0}, s in zip(range({k} - 1, -1, -1), {V}):",
        "for {0}, item in enumerate(r):",
    ),
    "for {0}, s in zip(range(2), it):",
]
_WORDS: dict[str, Sequence[object]] = {
    "bit": [0, 1],
    "k": ["K", "n"],
    "narrow_type": ["int8", "uint8", "int16", "uint16", "int32"],
    "small": ["T(2)", "T(-1)", "T(3)"],
    "x": "xy",
    "update": ["+=", "-="],
}
_HELPERS = {
    "pick": "def pick(u, v, first):\n    return u if first else v\n",
    "shifted": "def shifted(u, by):\n    t = u + by\n    return t[::-1]\n",
    "made": "def made(value):\n    t = cuda.local.array(K, T)\n    t[:] = value\n    t[0] += 1\n    return t\n",
    "summed": "def summed(u, count):\n    t = u\n    for _ in range(count):\n        t = t[::-1] + u\n    return t\n",
    "both": "def both(u, v):\n    return u + v, u\n",
    "bump": "def bump(u, v):\n    u += v\n",
    "windows": "def windows(u):\n    return np.lib.stride_tricks.as_strided(u, (len(u) - 1, 2), (u.strides[0],) * 2)\n",
}
_ARGUMENTS = """
def arguments():
    whole = (np.arange(4 * K * K + 2) * 7 % 23 - 9).astype(T)
    a, apart = whole[1 : 2 * K * K + 1], whole[::-1].copy()
    r = np.zeros(K, np.dtype([("x", T), ("v", T, K)], align=True))
    r["x"], r["v"] = apart[:K], apart[K : K + K * K].reshape(K, K)
    b, m, first = {}
    p, flags, n, out = (np.arange(K) * {} + 1) % K, np.arange(K) % 3 == 0, K, np.zeros((K + 5, K), T)
"""
_SECOND_VECTORS = ["apart", "a", "whole", "a[::-1]", "whole[::3]"]
_MATRICES = ["apart[: K * K].reshape(K, K).copy()", "apart[: K * K].reshape(K, K).T", "whole[: K * K].reshape(K, K)"]
_VARIABLES = {
    "x": "x = {V}",
    "y": "y = {V}",
    "z": "z = {V}",
    "w": "w = {M}",
    "s": "s = T(1)",
    "pair": "pair = (a[:K], a[1 : K + 1])",
    "item": "item = r[0]",
    "it": "it = iter(a[:n])",
    "other": "other = iter(a[1:n])",
}


class _Generator(Statements):
    def __init__(self, choose: Choices, extent: int) -> None:
        super().__init__(choose)
        self._extent = extent
        self._nesting = 0
        self.has_variables = False

    def __getitem__(self, hole: str) -> str:
        """Fills a hole of a form."""
        if hole in _WORDS:
            return str(self.choose.among(_WORDS[hole]))
        kinds = {"v": self.view, "V": self.vector, "m": self.matrix_view, "M": self.matrix, "s": self.number}
        kinds |= {"i": self.index, "c": self.condition}
        return str((kinds.get(hole) or getattr(self, hole))())

    def _expression(self, leaves: Sequence[str], variables: Sequence[str], forms: Sequence[str]) -> str:
        if self._nesting >= self.size or self.choose.below(4) <= self._nesting:
            return self.choose.among([*leaves, *(variables if self.has_variables else ())])
        self._nesting += 1
        text = self.choose.among(forms).format_map(self)
        self._nesting -= 1
        return text

    @part
    def view(self) -> str:
        return self._expression(["a[:K]", "a[1 : n + 1]", "m[1]"], "xyxyz", _VECTOR_VIEWS)

    @part
    def vector(self) -> str:
        return self._expression(["a[:K]"], "xyz", _NEW_VECTORS) if self.choose.one_in(2) else self.view()

    @part
    def narrow(self) -> str:
        return self._expression(["p.astype(np.int8)", "(p * 100).astype(np.uint8)"], (), _NARROW_VECTORS)

    @part
    def fixed(self) -> str:
        return self.choose.among(_FIXED_MATRICES).format_map(self)

    @part
    def matrix_view(self) -> str:
        return self._expression(["m", "m.T"], "ww", _MATRIX_VIEWS)

    @part
    def matrix(self) -> str:
        return self._expression(["m"], "w", _NEW_MATRICES) if self.choose.one_in(2) else self.matrix_view()

    @part
    def number(self) -> str:
        forms = [form for form in _NUMBERS if self.has_variables or "next" not in form]
        return self._expression(["T(5)", "a[1]"], "s", forms)

    @part
    def tuple(self) -> str:
        first, second = self.number(), self.number()
        return f"({', '.join([first, second, *['a[0]'] * (self._extent - 2)])})"

    def index(self) -> str:
        return self.choose.among(["0", "1", "n - 1", "p[0]", *(f"{counter} % K" for counter in self.counters * 2)])

    @part
    def condition(self) -> str:
        return self.choose.among(["n > 2", "{s} > {s}", "flags[{i}]", "({V} > {s}).any()"]).format_map(self)

    def loop_header(self, counter: str) -> tuple[str, Lines]:
        return self.choose.among(_LOOPS).replace("{0}", counter).format_map(self), []

    def simple(self) -> Lines:
        return self.choose.among(_STATEMENTS).format_map(self).split("; ")

    def kernel(self) -> Lines:
        start = {name: form.format_map(self) for name, form in _VARIABLES.items()}
        self.has_variables = True
        body = self.block()
        used = names_in(body)
        results = {"x": "out[0]", "y": "out[1]", "z": "out[2]", "w": "out[5:]", "s": "out[3, 0]"}
        ending = [f"{place} = {name}" for name, place in results.items() if name in used]
        ending += ["out[4] = pair[1]"] * ("pair" in used)
        return [line for name, line in start.items() if name in used] + body + ending


def generate(choose: Choices) -> Program:
    extent = choose.among([3, 2, 3, 4, 9])
    constants = f"K, T = {extent}, np.{choose.among(['int64', 'float64', 'float64', 'float32'])}\n"
    shared = ", ".join(map(choose.among, (_SECOND_VECTORS, _MATRICES, ["r.copy()[0]", "r[1]"])))
    arguments = _ARGUMENTS.format(shared, choose.among([1, extent - 1, 2]))
    body = _Generator(choose, extent).kernel()
    used = [name for name in "a b m r first p flags n out".split() if name in names_in(body)]
    return Program(f"{constants}{arguments}    return [{', '.join(used)}]\n{kernel_source(used, body, _HELPERS)}")
