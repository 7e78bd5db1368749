"""Random tile kernels. Each expression is asked for a shape, a type and a limit, so all results are exact."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from judges.choices import Choices, part
from judges.source import Lines, indented, names_in
from judges.tile_judge import Array, Program
from judges.tile_values import ARITHMETIC, INTEGERS, STORED, Shape, Value, capacity, is_signed, item_bytes, wide_enough

# The types of the factors and of the sum.
_FORMATS = [
    *[("float16", "float16", "float32"), ("bfloat16", "bfloat16", "float32")] * 3,
    ("tfloat32", "tfloat32", "float32"),
    ("int8", "int8", "int32"),
    ("float8_e4m3fn", "float8_e4m3fn", "float32"),
    ("float32", "float32", "float32"),
    ("float64", "float64", "float64"),
    ("float16", "float16", "float16"),
    ("float8_e5m2", "float8_e5m2", "float32"),
    ("float8_e4m3fn", "float8_e4m3fn", "float16"),
    ("uint8", "int8", "int32"),
    ("uint8", "uint8", "int32"),
]
_ATOMIC = ["int32", "int64", "uint32", "uint64"]


class _Index(NamedTuple):
    """A scalar that runs from 0 to before `count`."""

    text: str
    count: int


class _Product(NamedTuple):
    left: str
    right: str
    total: str
    shape: Shape
    depth: int
    limit: int
    """Of the factors."""

    def growth(self) -> int:
        return self.depth * self.limit**2


def _tuple(items: Sequence[object]) -> str:
    return f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


def _with(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


class _Memory:
    """The arguments of a kernel, and its places in them."""

    def __init__(self, choose: Choices) -> None:
        self.choose = choose
        self.grid = choose.among([(1,), (2,), (3,), (2, 2), (1, 3), (3, 2), (1, 1, 2), (19,)])
        self.blocks = [_Index(f"ct.bid({axis})", count) for axis, count in enumerate(self.grid) if count > 1]
        self.counters: list[_Index] = []
        self.arguments: dict[str, Array | int] = {}
        self._is_regular = not choose.one_in(3)

    def argument(self, stem: str, value: Array | int) -> str:
        name = f"{stem}{len(self.arguments)}"
        self.arguments[name] = value
        return name

    @part
    def array(self, stem: str, dtype: str, shape: Shape, limit: int) -> str:
        """Most arrays have aligned rows in C order, as tensor maps and wide accesses need them."""
        choose, line = self.choose, 16 // item_bytes(dtype)
        is_odd = not self._is_regular and choose.one_in(2)
        order = self.permutation(len(shape)) if choose.one_in(5) else range(len(shape))
        strides, step = [0] * len(shape), choose.among([1, 1, 1, 2, 3]) if is_odd else 1
        for axis in reversed(order):
            strides[axis] = step
            step *= shape[axis]
            step += choose.among([0, 1, line // 2]) if is_odd else -step % line + choose.among([0, 0, line])
        if stem == "a" and choose.one_in(16):
            strides[choose.below(len(shape))] = 0
        offset = choose.among([0, 1, line // 2]) if is_odd else choose.among([0, line])
        return self.argument(stem, Array(dtype, shape, tuple(strides), offset, limit))

    def permutation(self, rank: int) -> Shape:
        axes = list(range(rank))
        return tuple(axes.pop(-1 - self.choose.below(len(axes))) for _ in range(rank))

    def index(self, most: int = 8) -> _Index:
        known = [_Index("0", 1), _Index("1", 2), *self.blocks, *self.blocks, *self.counters, *self.counters]
        text, count = self.choose.among(known)
        return _Index(f"{text} % {most}", most) if count > most else _Index(text, count)

    def own_indices(self, rank: int, also: Sequence[_Index] = ()) -> list[_Index]:
        """No two blocks have the same."""
        indices = [_Index("0", 1)] * rank
        for text, count in [*self.blocks, *also]:
            outer = indices[axis := self.choose.below(rank)]
            text = f"({outer.text}) * {count} + {text}" if outer.count > 1 else text
            indices[axis] = _Index(text, outer.count * count)
        return indices

    def window(self, stem: str, value: Value, indices: Sequence[_Index], is_whole: bool) -> tuple[str, str]:
        """An array that has tiles like `value` at the indices: the first arguments of an access, and its order."""
        choose, extents = self.choose, []
        for (_, count), length in zip(indices, value.shape or (1,), strict=True):
            extents.append(count * length - (0 if is_whole else choose.among([0, choose.below(length)])))
        order = self.permutation(len(extents)) if len(extents) > 1 and choose.one_in(5) else None
        shape = tuple(extents[order.index(axis)] if order else extents[axis] for axis in range(len(extents)))
        name = self.array(stem, value.dtype, shape, value.limit)
        return f"{name}, {_tuple([text for text, _ in indices])}", f", order={order}" if order else ""

    def counted(self, stem: str, value: Value, indices: Sequence[_Index]) -> tuple[str, str]:
        """The same for a gather or a scatter whose indices count along each axis: its first arguments, and its mask."""
        choose, extents, places = self.choose, [], []
        for axis, ((text, count), length) in enumerate(zip(indices, value.shape, strict=True)):
            extents.append(count * length - choose.among([0, 0, length // 2, choose.below(length)]))
            shape = tuple(length if each == axis else 1 for each in range(len(indices)))
            steps = f"ct.arange({length}, dtype=ct.{choose.among(['int32', 'int32', 'int64'])}).reshape({shape})"
            places.append(f"(({text}) * {length} + {steps} + {choose.among([0] * 6 + [16, -16, 4, -1])})")
        test = f"{choose.among(places)} {choose.among(['<', '>=', '<=', '!='])} {choose.among([16, 24, 2, 7])}"
        name = self.array(stem, value.dtype, tuple(extents), value.limit)
        return f"{name}, {_tuple(places)}", f", mask={test}" * choose.one_in(3)


class _Generator(_Memory):
    def __init__(self, choose: Choices) -> None:
        super().__init__(choose)
        self.size = choose.among([1] * 6 + [2] * 9 + [3])
        """How deep statements and expressions nest. Most programs are small, since compiling takes the time."""
        self.most = choose.among([256] * 10 + [16] * 3 + [1024] * 12 + [2048] * 8 + [4096] * 5 + [8192, 32768])
        """The elements of a tile, but for factors."""
        self.lines: Lines = []
        self.variables: list[Value] = []
        self.assignable: list[Value] = []
        self.boards: list[tuple[Value, str]] = []
        """Tiles in memory, which the kernel both loads and stores, with the first arguments of those accesses."""
        self.turns = 1
        """How often the present line may run in one block."""
        self._names = self._nesting = self._depth = 0
        self._jumps = ["return"]

    # Shapes and types.

    def shape(self) -> Shape:
        bits = self.most.bit_length() - 1 - self.choose.among([0, 0, 0, 1, 2, self.choose.below(12)])
        return self.split(1 << max(bits, 0), self.choose.among([2, 2, 2, 2, 1, 1, 3, 3, 4]))

    def split(self, size: int, rank: int) -> Shape:
        lengths = []
        for left in range(rank, 1, -1):
            bits = size.bit_length() - 1
            lengths.append(1 << self.choose.among([bits // left, self.choose.below(bits + 1)]))
            size //= lengths[-1]
        return (*lengths, size)

    def growth(self, shape: Shape) -> int:
        """By how much a tile that this one is made from can be larger."""
        room = max(self.most // math.prod(shape), 1)
        return max(room >> self.choose.among([0, 0, 1, 2, 4]), 1)

    def thinner(self, shape: Shape) -> Shape:
        """One that broadcasts to `shape`."""
        lengths = tuple(self.choose.among([length, 1]) for length in shape)
        return lengths[self.choose.among([0, 0, 1, len(shape)]) :]

    def dtype(self, options: Sequence[str] = STORED) -> str:
        return self.choose.among([*options[:3], *options])

    def bind(self, value: Value, stem: str = "t") -> Value:
        self._names += 1
        self.lines.append(f"{stem}{self._names} = {value}")
        return value._replace(text=f"{stem}{self._names}")

    # Expressions. A form may return another type or a higher limit than it is asked for.

    @part
    def value(self, shape: Shape, dtype: str, limit: int) -> Value:
        limit = min(max(limit, 1), capacity(dtype))
        forms: list[Callable[[Shape, str, int], Value]] = [self.load] * 4 + [self.made, self.gather]
        forms += [self.variable] * 5 * bool(self.variables) + [self.board] * 4 * bool(self.boards)
        if self._nesting < self.size:
            inner = [self.binary] * 4 + [self.unary, self.select, self.cast, self.bits, self.reduce, self.reduce]
            if shape:
                inner += [self.rearrange] * 5 + [self.reduce, self.scan, self.exchange]
            forms += (inner + [self.product] * 2 * (len(shape) in (2, 3))) * (2 if self._nesting == 0 else 1)
        self._nesting += 1
        value = self.choose.among(forms)(shape, dtype, limit)
        self._nesting -= 1
        assert value.shape == shape, value
        return value.converted(dtype, limit)

    def load(self, shape: Shape, dtype: str, limit: int, counter: tuple[int, _Index] | None = None) -> Value:
        choose = self.choose
        like = Value("", (1,) * choose.one_in(6) + shape, "float32" if dtype == "tfloat32" else dtype, limit)
        indices = [self.index(max(2, 4096 // length) if length > 512 else 8) for length in like.shape or (1,)]
        if counter:
            indices[counter[0]] = counter[1]
        if like.shape and choose.one_in(7):
            return like._replace(text=f"ct.gather({''.join(self.counted('a', like, indices))})").reshaped(shape)
        is_whole = choose.one_in(3)
        place, options = self.window("a", like, indices, is_whole)
        padding = choose.among(["ZERO"] * 12 + ["NEG_ZERO", "NEG_INF", "POS_INF", "NAN"])
        padding = padding if dtype in ARITHMETIC and "float" in dtype and not is_whole else "ZERO"
        options += (
            choose.among(["", ", check_bounds=False"]) if is_whole else f", padding_mode=ct.PaddingMode.{padding}"
        )
        options += ", allow_tma=False" * choose.one_in(16)
        value = like._replace(text=f"ct.load({place}, {like.shape}{options})").reshaped(shape)
        if padding == "NAN":
            return self.bind(value).through("ct.where(ct.isnan({}), 1, {})")
        cures = {"NEG_INF": f"ct.maximum({{}}, {-limit})", "POS_INF": f"ct.minimum({{}}, {limit})"}
        return value.through(cures.get(padding, "{}"))

    def made(self, shape: Shape, dtype: str, limit: int) -> Value:
        choose, size = self.choose, math.prod(shape)
        match choose.below(4):
            case 0:
                own = wide_enough(dtype)
                return Value(f"ct.full({shape}, {choose.among([1, 0, limit])}, ct.{own})", shape, own, limit)
            case 1:
                text, count = self.index()
                own = wide_enough(dtype, count)
                return Value(f"ct.full({shape}, ct.astype({text}, ct.{own}), ct.{own})", shape, own, count)
            case 2:
                return Value(
                    f"ct.full({shape}, {self.argument('n', min(limit, 99))}, ct.int32)", shape, "int32", min(limit, 99)
                )
        own, steps = wide_enough(dtype, 3 * size + 2), choose.among(["", ", start=2, step=3"])
        return Value(f"ct.arange({size}, dtype=ct.{own}{steps})", (size,), own, 3 * size + 2).reshaped(shape)

    def variable(self, shape: Shape, dtype: str, limit: int) -> Value:
        alike = [each for each in self.variables if each.shape == shape]
        return self.choose.among([*alike, *alike, *self.variables]).resized(shape)

    def board(self, shape: Shape, dtype: str, limit: int) -> Value:
        like, place = self.choose.among(self.boards)
        value = like._replace(text=f"ct.load({place.format(f'{like.shape}, padding_mode=ct.PaddingMode.ZERO')})")
        return self.bind(value).resized(shape)

    def gather(self, shape: Shape, dtype: str, limit: int) -> Value:
        choose, dtype = self.choose, wide_enough(dtype) if dtype == "tfloat32" else dtype
        extents = tuple(choose.among([7, 1, 16, 45]) for _ in range(choose.among([1, 2, 2, 3])))
        name = self.array("a", dtype, extents, limit)
        if len(shape) == len(extents) == 2 and choose.one_in(3):
            rows = self.indices(shape[:1], extents[0])
            place = f"({rows}, ct.Slice({min(3, extents[1] - 1)}, {shape[1]}))"
            text = f"ct.load_advanced_indexing({name}, {place}, padding_mode=ct.PaddingMode.ZERO)"
            return Value(text, shape, dtype, limit)
        indices = [self.indices(self.thinner(shape) if axis else shape, n) for axis, n in enumerate(extents)]
        options = f", mask={self.leaf(self.thinner(shape), 'bool_', 1)}" if choose.one_in(3) else ""
        options += f", padding_value={self.leaf(self.thinner(shape), dtype, limit)}" if choose.one_in(3) else ""
        return Value(f"ct.gather({name}, {_tuple(indices)}{options})", shape, dtype, limit)

    def leaf(self, shape: Shape, dtype: str, limit: int) -> Value:
        forms = [self.load, self.made] + [self.variable] * bool(self.variables)
        return self.choose.among(forms)(shape, dtype, limit).converted(dtype, limit)

    def indices(self, shape: Shape, extent: int) -> Value:
        """A few lie outside, at either end."""
        value = self.leaf(shape, "uint16", extent + 1).cast(self.choose.among(["int32", "int32", "int64"]))
        return value.through("({} - 1)")

    def binary(self, shape: Shape, dtype: str, limit: int) -> Value:
        choose, own = self.choose, wide_enough(dtype, max(limit, 2))
        forms = ["({} + {})", "({} * {})", "ct.maximum({}, {})", "ct.minimum({}, {})"] + ["({} - {})"] * is_signed(own)
        form = choose.among(forms + ["({} // (ct.abs({}) + 1))", "({} % (ct.abs({}) + 1))"] * ("int" in own))
        each = max(math.isqrt(limit) if "*" in form else limit // 2, 1)
        first, divides = self.value(shape, own, each), "abs" in form
        is_number = choose.one_in(4) and not divides
        second = each if is_number else self.value(choose.among([shape, self.thinner(shape)]), own, each)
        operands = (second, first) if choose.one_in(2) and not divides else (first, second)
        return Value(form.format(*operands), shape, own, max(limit, 2 * each))

    def unary(self, shape: Shape, dtype: str, limit: int) -> Value:
        own = wide_enough(dtype)
        forms = (
            ["ct.abs({})"] + ["(-{})"] * is_signed(own) + ["ct.floor({} * 0.5)", "ct.ceil({} / 4)"] * ("float" in own)
        )
        return self.value(shape, own, limit).through(self.choose.among(forms))

    def comparison(self, shape: Shape) -> Value:
        own, sign = self.dtype(ARITHMETIC), self.choose.among(["<", ">=", "==", "!=", ">", "<="])
        other = self.value(self.thinner(shape), own, 3) if self.choose.one_in(2) else 1
        return Value(f"({self.value(shape, own, 3)} {sign} {other})", shape, "bool_", 1)

    def select(self, shape: Shape, dtype: str, limit: int) -> Value:
        own = dtype if dtype == "bool_" else wide_enough(dtype)
        condition = self.comparison(self.choose.among([shape, self.thinner(shape)]))
        first, second = self.value(shape, own, limit), self.value(self.thinner(shape), own, limit)
        return Value(f"ct.where({condition}, {first}, {second})", shape, own, limit)

    def cast(self, shape: Shape, dtype: str, limit: int) -> Value:
        return self.comparison(shape) if self.choose.one_in(4) else self.value(shape, self.dtype(), limit)

    def bits(self, shape: Shape, dtype: str, limit: int) -> Value:
        choose, size = self.choose, math.prod(shape)
        own = dtype if dtype in INTEGERS else self.dtype(INTEGERS)
        each = min(limit, capacity(own) // 4)
        match choose.below(4):
            case 0:
                first, second = self.value(shape, own, each), self.value(self.thinner(shape), own, each)
                return Value(f"({first} {choose.among('^&|')} {second})", shape, own, 2 * each + 1)
            case 1:
                form = choose.among(["({} >> 1)", "({} << 2)"] + ["(~{})"] * is_signed(own))
                return self.value(shape, own, each).through(form)._replace(limit=4 * each)
            case 2 if size >= item_bytes(own):
                source = self.value((size // item_bytes(own),), own, capacity(own))
                return Value(f"ct.pack_to_bytes({source})", (size,), "uint8", 255).reshaped(shape)
        return Value(f"ct.bitcast({self.value(shape, 'int16', 999)}, ct.uint16)", shape, "uint16", 65535)

    def rearrange(self, shape: Shape, dtype: str, limit: int) -> Value:
        choose, axis = self.choose, self.choose.below(len(shape))
        match choose.below(8):
            case 0 | 1 if len(shape) > 1:
                order = self.permutation(len(shape))
                source = self.value(tuple(shape[order.index(i)] for i in range(len(shape))), dtype, limit)
                return source.through("ct.transpose({})" if order == (1, 0) else f"ct.permute({{}}, {order})", shape)
            case 2:
                return self.value(self.thinner(shape), dtype, limit).broadcast(shape)
            case 3 if shape[axis] > 1:
                halves = [self.value(_with(shape, axis, shape[axis] // 2), dtype, limit) for _ in range(2)]
                return Value(f"ct.cat({_tuple(halves)}, {axis})", shape, dtype, limit)
            case 4:
                counts = self.split(min(self.growth(shape), 8), len(shape))
                source = self.value(tuple(n * m for n, m in zip(shape, counts, strict=True)), dtype, limit)
                return source.through(
                    f"ct.extract({{}}, {_tuple([self.index(n).text for n in counts])}, {shape})", shape
                )
            case 5:
                counts = tuple(min(length, choose.among([2, 1, 4])) for length in shape)
                piece = self.value(tuple(n // m for n, m in zip(shape, counts, strict=True)), dtype, limit)
                index = _tuple([self.index(n).text for n in counts])
                whole = self.value(shape, dtype, limit).through(f"ct.insert({{}}, {index}, {piece})")
                return whole._replace(limit=max(whole.limit, piece.limit))
        return self.value(self.split(math.prod(shape), choose.among([2, 1, 3])), dtype, limit).reshaped(shape)

    def reduce(self, shape: Shape, dtype: str, limit: int) -> Value:
        choose, count = self.choose, self.growth(shape)
        name = choose.among(["sum", "sum", "max", "min", "argmax", "argmin", "prod", "reduce"])
        ones = [axis for axis, length in enumerate(shape) if length == 1]
        if ones and not choose.one_in(3):
            axis = choose.among(ones)
            source, axes, options = _with(shape, axis, count), f"{axis}", ", keepdims=True"
        elif choose.one_in(4) and name in ("sum", "max", "min"):
            first, last = self.split(count, 2)
            source, axes, options = (first, *shape, last), f"(0, {len(shape) + 1})" if shape else "None", ""
        else:
            axis = len(shape) - choose.below(len(shape) + 1)
            source, axes, options = (*shape[:axis], count, *shape[axis:]), f"{axis}", ""
        if name == "reduce":
            text = f"ct.reduce({self.value(source, 'int32', 255)}, {axes}, lambda x, y: x ^ y, 0{options})"
            return Value(text, shape, "int32", 256)
        if name.startswith("arg"):
            text = f"ct.{name}({self.value(source, self.dtype(ARITHMETIC), 20)}, {axes}{options})"
            return Value(text, shape, "int32", count)
        each = max(limit // count, 1) if name == "sum" else 1 if name == "prod" else limit
        total = each * count if name == "sum" else each
        own = wide_enough(dtype, total)
        operand = self.value(source, own, each)
        if name == "prod" and is_signed(own):
            operand = operand.through("(1 - 2 * ct.abs({}))")
        return Value(f"ct.{name}({operand}, {axes}{options})", shape, own, total)

    def scan(self, shape: Shape, dtype: str, limit: int) -> Value:
        axis = self.choose.below(len(shape))
        options = ", reverse=True" * self.choose.one_in(3)
        if self.choose.one_in(3):  # The order matters to the second function.
            function = self.choose.among(["lambda x, y: x ^ y", "lambda x, y: ct.where(y == 0, x, y)"])
            text = f"ct.scan({self.value(shape, 'int32', 3)}, {axis}, {function}, 0{options})"
            return Value(text, shape, "int32", 4)
        each = max(limit // shape[axis], 1)
        own = wide_enough(dtype, each * shape[axis])
        return Value(f"ct.cumsum({self.value(shape, own, each)}, {axis}{options})", shape, own, each * shape[axis])

    def own_elements(self, stem: str, like: Value, cut: int) -> str:
        """An array and indices into it, no two of which are equal in the whole grid. About `cut` lie outside."""
        (block,), size = self.own_indices(1), math.prod(like.shape)
        if len(like.shape) == 2 and self.choose.one_in(2):
            extents = tuple(max(length - cut, 1) for length in like.shape)
            rows, columns = (f"ct.arange({length}, dtype=ct.int32)" for length in like.shape)
            indices = [f"{like.shape[0] - 1} - {rows}[:, None]", f"{columns}[None, :]"]
        else:
            extents, factor = (max(size - cut, 1),), self.choose.among([1, 5, 33])
            indices = [f"ct.reshape(ct.arange({size}, dtype=ct.int32) * {factor} % {size} - {cut // 2}, {like.shape})"]
        return f"{self.array(stem, like.dtype, (block.count, *extents), like.limit)}, {_tuple([block.text, *indices])}"

    def exchange(self, shape: Shape, dtype: str, limit: int) -> Value:
        """The old values of an atomic operation."""
        name = self.choose.among(["xchg", "add", "cas", "max"])
        own = self.choose.among(_ATOMIC + ["float32", "float64"] * (name in ("xchg", "add")))
        operands = [self.value(shape, own, 3) for _ in range(1 + (name == "cas"))]
        place = self.own_elements("s", Value("", shape, own, 3), 0)
        text = f"ct.atomic_{name}({place}, {', '.join(map(str, operands))})"
        return self.bind(Value(text, shape, own, 3 * self.turns + 3))

    # Products.

    def plan_product(self, shape: Shape, turns: int, limit: int) -> _Product:
        """`limit` is that of the first sum."""
        left, right, total = self.choose.among(_FORMATS)
        depth = self.choose.among([32, 32, 32, 16, 16, 64, 64, 128, 8, 2, 1])
        side = math.prod(shape) // min(shape[-2:])
        depth = min(depth, max(self.most, 4096) // side, 32768 // side // item_bytes(left))
        if left in ("float32", "float64"):
            depth = min(depth, 32768 // math.prod(shape))
        depth = max(depth, 1)
        # Tensor cores sum 8-bit floats with few digits.
        room = min(capacity(total), 4096 if "float8" in left else 2**20) - limit
        while depth * turns > room:
            depth //= 2
        return _Product(left, right, total, shape, depth, min(math.isqrt(room // (depth * turns)), 7))

    @part
    def factor(self, shape: Shape, dtype: str, limit: int, counter: tuple[int, _Index] | None) -> Value:
        match self.choose.below(8):
            case 5 if self._nesting < 2:
                self._nesting += 1
                value = self.product(shape, dtype, limit)
                self._nesting -= 1
            case 6 | 7:
                return self.value(shape, dtype, limit)
            case _:
                value = self.load(shape, dtype, limit, counter)
        return value.converted(dtype, limit)

    def multiply(self, plan: _Product, total: object, counter: _Index | None = None) -> str:
        *batch, m, n = plan.shape
        shapes = [(*self.choose.among([batch, batch, [1] * len(batch)]), m, plan.depth), (*batch, plan.depth, n)]
        left, right = (
            self.factor(shape, dtype, plan.limit, counter and (axis, counter))
            for shape, dtype, axis in zip(shapes, (plan.left, plan.right), (-1, -2), strict=True)
        )
        options = ", use_fast_acc=True" * ("float8" in plan.left and self.choose.one_in(2))
        return f"ct.mma({left}, {right}, {total}{options})"

    def first_sum(self, plan: _Product) -> Value:
        if self.choose.one_in(3):
            return self.value(plan.shape, plan.total, 9)
        return Value(f"ct.zeros({plan.shape}, ct.{plan.total})", plan.shape, plan.total, 9)

    def product(self, shape: Shape, dtype: str, limit: int) -> Value:
        plan = self.plan_product(shape, 1, 9)
        if plan.left in ("float16", "float32", "float64") and len(shape) == 2 and self.choose.one_in(6):
            left, right = (self.value(each, plan.left, 3) for each in ((shape[0], plan.depth), (plan.depth, shape[1])))
            return Value(f"ct.matmul({left}, {right})", shape, plan.left, 9 * plan.depth)
        return Value(self.multiply(plan, self.first_sum(plan)), shape, plan.total, 9 + plan.growth())

    def product_shape(self) -> Shape:
        m = self.choose.among([64, 64, 64, 128, 128, 32, 16, 4, 256])
        n = max(min(max(self.most, 1024) // m, 256) >> self.choose.among([0, 0, 0, 1, 3]), 1)
        return (2, m, max(n // 2, 1)) if self.choose.one_in(12) else (m, n)

    def product_loop(self) -> None:
        """Its sums may be faded by rows in each turn, and a factor may be a product itself, as in attention."""
        choose, (header, counter) = self.choose, self.loop_header()
        shape = self.product_shape()
        plans = [self.plan_product(shape, counter.count, 9) for _ in range(choose.among([1] * 7 + [2]))]
        sums = [
            self.bind(self.first_sum(plan)._replace(limit=9 + counter.count * plan.growth()), "sum") for plan in plans
        ]
        self.variables += sums
        with self.loop(header, counter, ["continue"]):
            for plan, total in zip(plans, sums, strict=True):
                self.choose.several(0, choose.one_in(4), self.statement)
                with self.block(f"if {self.condition()}:") if choose.one_in(10) else contextlib.nullcontext():
                    fade = f" * {self.value((*shape[:-1], 1), plan.total, 1)}" if choose.one_in(5) else ""
                    self.lines.append(f"{total} = {self.multiply(plan, f'{total}{fade}', counter)}")
            self.choose.several(0, choose.one_in(6), self.statement)
        for total in sums:
            self.output(total if choose.below(3) < 2 else self.value(shape, self.dtype(), 2**20))

    # Statements.

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        outer = self.lines, self.variables, self.assignable
        self.lines, self.variables, self.assignable = [], [*self.variables], [*self.assignable]
        self._depth += 1
        yield
        self._depth -= 1
        outer[0].extend(indented(header, self.lines))
        self.lines, self.variables, self.assignable = outer

    @contextlib.contextmanager
    def loop(self, header: str, counter: _Index, jumps: list[str]) -> Iterator[None]:
        outer = self._jumps, self.turns
        self._jumps, self.turns = jumps, self.turns * counter.count
        self.counters.append(counter)
        with self.block(header):
            yield
        self.counters.pop()
        self._jumps, self.turns = outer

    def loop_header(self) -> tuple[str, _Index]:
        self._names += 1
        choose, name = self.choose, f"k{self._names}"
        count = choose.among([2, 3, 1, 5, 9] if self.turns == 1 else [2, 1, 3])
        match choose.below(6):
            case 0:
                bounds = f"{count}"
            case 1 | 2:
                bounds = self.argument("n", choose.among([count] * 5 + [0]))
            case 3:
                bounds = f"ct.cdiv({self.argument('n', 8 * count - 3)}, 8)"
            case 4:
                text, most = self.index(4)
                bounds, count = f"{text} + {count - 1}", most + count - 1
            case _:
                bounds = f"{choose.among([1, 0])}, {self.argument('n', count)}, {choose.among([1, 2])}"
        return f"for {name} in range({bounds}):", _Index(name, count)

    def condition(self) -> str:
        if self.choose.one_in(4):
            return self.comparison(()).text
        scalar = self.choose.among([*self.counters, *self.counters, *self.blocks, None])
        text = scalar.text if scalar else self.argument("n", self.choose.below(3))
        return f"{text} {self.choose.among(['!= 1', '> 0', '% 2 == 0'])}"

    def output(self, value: Value) -> None:
        value = value.cast("float32") if value.dtype == "tfloat32" else value
        indices = self.own_indices(len(value.shape) or 1, [each for each in self.counters if not self.choose.one_in(4)])
        if value.shape and self.choose.one_in(8):
            place, mask = self.counted("out", value, indices)
            self.lines.append(f"ct.scatter({place}, {value}{mask})")
            return
        is_whole = self.choose.one_in(3)
        place, options = self.window("out", value, indices, is_whole)
        options += ", check_bounds=False" * (is_whole and self.choose.one_in(3))
        self.lines.append(f"ct.store({place}, {value}{options})")

    def any_value(self, shape: Shape | None = None) -> Value:
        if shape is None:
            shapes = [self.shape(), self.shape(), *(each.shape for each in self.variables)]
            shape = () if self.choose.one_in(16) else self.choose.among(shapes)
        return self.value(shape, self.dtype(), self.choose.among([1000, 2**40]))

    def store(self) -> None:
        self.output(self.any_value())

    def store_product(self) -> None:
        self.output(self.product(self.product_shape(), "float32", 2**20))

    def declare(self) -> None:
        value = self.any_value()
        variable = self.bind(value._replace(limit=min(max(value.limit, 100), capacity(value.dtype))), "v")
        self.variables.append(variable)
        self.assignable.append(variable)

    def assign(self) -> None:
        target = self.choose.among(self.assignable)
        value = self.value(target.shape, target.dtype, target.limit)
        if self.choose.below(3) < 2:
            own = wide_enough(target.dtype, min(2 * target.limit, 2**44))
            value = Value(f"({target.cast(own)} + {value.cast(own)})", target.shape, own, 2 * target.limit)
        self.lines.append(f"{target} = {value.converted(target.dtype, target.limit)}")

    def post(self) -> None:
        """Stores into a board, which later expressions load in other shapes."""
        if not self.boards or self.choose.one_in(4):
            dtype = self.dtype()
            like = Value("", self.shape(), dtype, min(capacity(dtype), self.choose.among([3, 100])))
            place, order = self.window("s", like, self.own_indices(len(like.shape)), False)
            self.boards.append((like, f"{place}, {{}}{order}"))
        like, place = self.choose.among(self.boards)
        self.lines.append(f"ct.store({place.format(self.value(like.shape, like.dtype, like.limit))})")
        if self.choose.below(3) < 2:
            self.output(self.board(like.shape[::-1], like.dtype, like.limit))

    def scatter(self) -> None:
        value = self.any_value(self.shape())
        mask = f", mask={self.value(self.thinner(value.shape), 'bool_', 1)}" if self.choose.one_in(2) else ""
        self.lines.append(f"ct.scatter({self.own_elements('out', value, self.choose.among([0, 3]))}, {value}{mask})")

    def update(self) -> None:
        """All blocks update the same few items."""
        choose, shape = self.choose, self.shape()
        name = choose.among(["add", "add", "max", "min", "xor", "and", "or"])
        count = math.prod(shape) * math.prod(self.grid) * self.turns + 1
        floats = [each for each in ("float32", "float64", "float16") if name == "add" and 3 * count <= capacity(each)]
        dtype, limit = choose.among(_ATOMIC + floats), 3 if name == "add" else 1000
        extents = tuple(choose.among([7, 1, 45]) for _ in range(choose.among([1, 2])))
        indices = [self.indices(self.thinner(shape) if axis else shape, n) for axis, n in enumerate(extents)]
        value = self.value(choose.among([shape, self.thinner(shape)]), dtype, limit)
        self.lines.append(f"ct.atomic_{name}({self.array('out', dtype, extents, limit)}, {_tuple(indices)}, {value})")

    def body(self) -> None:
        self.choose.several(1, min(self.size, 2), self.statement)

    def with_variable(self) -> None:
        if not self.assignable:
            self.declare()

    def branch(self) -> None:
        self.with_variable()
        with self.block(f"if {self.condition()}:"):
            self.body()
        if self.choose.one_in(2):
            with self.block("else:"):
                self.body()

    def for_loop(self) -> None:
        self.with_variable()
        with self.loop(*self.loop_header(), ["continue"]):
            self.body()

    def while_loop(self) -> None:
        self.with_variable()
        counter = self.bind(Value("0", (), "int32", 3), "w")
        with self.loop(f"while {counter} < {self.argument('n', 3)}:", _Index(counter.text, 4), ["break", "continue"]):
            self.lines.append(f"{counter} = {counter} + 1")
            self.body()

    def jump(self) -> None:
        with self.block(f"if {self.condition()}:"):
            self.lines.append(self.choose.among(self._jumps))

    @part
    def statement(self) -> None:
        forms = [self.store] * 8 + [self.declare, self.post, self.post, self.scatter, self.update]
        forms += [self.store_product] * 2 + [self.assign] * (3 + 12 * self._depth) * bool(self.assignable)
        if self._depth < self.size:
            forms += [self.product_loop] * 5 + [self.branch, self.for_loop, self.for_loop, self.while_loop]
        self.choose.among(forms + [self.jump] * bool(self._depth))()


def generate(choose: Choices) -> Program:
    generator = _Generator(choose)
    options: dict[str, object] = {"portable": True} if choose.one_in(3) else {}
    if choose.one_in(8):
        options["num_worker_warps"] = choose.among([4, 8, 2, 1] if generator.most <= 1024 else [4, 8])
    choose.several(1, generator.size, generator.statement)
    for variable in generator.assignable:
        generator.output(variable)
    used = names_in(generator.lines)
    arguments = {name: each for name, each in generator.arguments.items() if name in used}
    listed = (
        f"    {name}={each if isinstance(each, int) else f'Array{tuple(each)}'}," for name, each in arguments.items()
    )
    lines = indented(f"def kernel({', '.join(arguments)}):", generator.lines)
    lines += [f"grid, options = {generator.grid}, {options}", "arguments = dict(", *listed, ")", ""]
    return Program("\n".join(lines))
