"""Random first drafts over a grid of one to three axes: stencils, loops, atomics, guards and ragged sizes."""

from __future__ import annotations

import math

from judges.choices import Choices, part
from judges.mapping_judge import Program
from judges.source import Lines, Statements, indented, kernel_source

_ARGUMENTS = """
def arguments():
    random = np.random.default_rng(0)
    def floats(*shape):
        return random.random(shape).astype({real!r})
    def order(array):
        return np.asfortranarray(array) if {fortran} else array
    sizes = {sizes}
    a, out, marks = order(floats(*sizes)), order(floats(*sizes)), random.integers(0, 9, sizes, {integer!r})
    rows, columns = floats(max(sizes), {depth}), floats({depth}, max(sizes))
    codes, flat = random.integers(0, 7, sizes, "u1"), floats(math.prod(sizes) * 2 + 2)
    totals, sums, bins = np.zeros(3, {total!r}), np.zeros(max(sizes), {real!r}), np.zeros(7, {total!r})
    return a, codes, rows, columns, out, marks, flat, totals, sums, bins, {radius}
"""
_PARAMETERS = ["a", "codes", "rows", "columns", "out", "marks", "flat", "totals", "sums", "bins", "r"]


class _Generator(Statements):
    def __init__(self, choose: Choices) -> None:
        super().__init__(choose)
        self.size = choose.among([1, 2, 2, 3])
        self.rank = choose.among([1, 2, 2, 2, 3])
        most = [[1, 5, 64, 257, 600], [1, 3, 8, 32, 37, 48], [1, 3, 8, 13]][self.rank - 1]
        self.sizes = tuple(choose.among(most) for _ in range(self.rank))
        self.ids = list("ijl"[: self.rank])
        self.own = ", ".join(self.ids)
        self.update = choose.among(["add", "add", "max", "min", "xor", "or_"])
        self.is_loop = choose.one_in(5)
        self.has_own_loop = not self.is_loop and self.rank > 1 and choose.one_in(4)
        self.is_flat = not self.is_loop and not self.has_own_loop and choose.one_in(4)
        self.may_raise = choose.one_in(8) and not self.is_loop
        self.is_racy = False
        self.depth = choose.among([1, 3, 8, 16, 21, 40])

    def _offset(self) -> str:
        return self.choose.among(["1", "2", "r", "n", *self.counters])

    @part
    def _index(self, axis: int) -> str:
        own, extent, offset = self.ids[axis], f"a.shape[{axis}]", self._offset()
        return self.choose.among(
            [own] * 4
            + [
                f"{own} - 1",
                f"({own} + {offset}) % {extent}",
                f"({own} - {offset}) % {extent}",
                f"max(min({own} + {offset}, {extent} - 1), 0)",
                f"min(max({own} - {offset}, 0), {extent} - 1)",
                f"{extent} - 1 - {own}",
                f"{own} // 2",
                f"codes[{self.own}] % {extent}",
                "0",
            ]
        )

    def _flat_index(self) -> str:
        index = self.ids[0]
        for axis in range(1, self.rank):
            index = f"({index}) * a.shape[{axis}] + {self.ids[axis]}"
        return f"2 * ({index}) + {self.choose.below(2)}"

    @part
    def _value(self, depth: int = 0) -> str:
        form = self.choose.below(12 if depth < self.size else 8)
        if form >= 8:
            left, right = self._value(depth + 1), self._value(depth + 1)
            forms = [f"({left} + {right})", f"{left} * {right}", f"max({left}, {right})"]
            return self.choose.among([*forms, f"({left} if {self.condition()} else {right})"])
        if form >= 5:
            return f"a[{', '.join(self._index(axis) for axis in range(self.rank))}]"
        place = f"cuda.{self.choose.among(['threadIdx', 'blockIdx', 'blockDim', 'gridDim'])}.{self.choose.among('xyz')}"
        forms = ["x", "y", f"out[{self.own}]", f"math.sqrt(a[{self.own}])", "own[1]"]
        return self.choose.among([*forms, f"np.float32({'r' if self.is_loop else place})"])

    @part
    def condition(self) -> str:
        axis = self.choose.below(self.rank)
        own, extent, offset = self.ids[axis], f"a.shape[{axis}]", self._offset()
        forms = [
            f"{own} >= {offset}",
            f"{own} + {offset} < {extent}",
            f"0 < {own} < {extent} - 1",
            f"({own} == 0 or {own} == {extent} - 1)",
            f"np.int32({own}) != {offset}",
            f"{own} % 2 == 0",
            f"{own} * 2 <= {self.ids[0]} + 3",
            f"np.uint32({own} - 1) < 20",
            f"a[{self.own}] > 0.5",
            f"(x < y and codes[{self.own}] > 2)",
            "r > 1",
        ]
        return self.choose.among(forms)

    def loop_header(self, counter: str) -> tuple[str, Lines]:
        ranges = ["3", "-r, r + 1", "rows.shape[1]", f"codes[{self.own}]", f"{self.ids[0]} % 3", "4, 0, -2"]
        own, extent = self.ids[-1], f"a.shape[{self.rank - 1}]"
        ranges += [f"{own} - r, {own} + 2", f"max({own} - 1, 0), min({own} + r + 1, {extent})"]
        return f"for {counter} in range({self.choose.among(ranges)}):", []

    def way_out(self) -> str | None:
        return None if self.is_loop else "return"

    def _product(self) -> Lines:
        counter = self.new_name("p")
        first, last = self.choose.among(self.ids), self.ids[-1]
        left = self.choose.among([f"rows[{first}, {counter}]", f"rows[{first}][{counter}]", f"rows[0, {counter}]"])
        right = self.choose.among([f"columns[{counter}, {last}]", f"rows[{last}, {counter}]", f"a[{self.own}]"])
        target = self.choose.among(["x", "y", f"out[{self.own}]"])
        start = self.choose.among(["", "1, "])
        return indented(f"for {counter} in range({start}rows.shape[1]):", [f"{target} += {left} * {right}"])

    def _atomic(self) -> Lines:
        amount = self.choose.among(["1", f"codes[{self.own}]", self.ids[0]])
        forms = [
            f"{self.update}(totals, {self.choose.below(3)}, {amount})",
            f"{self.update}(bins, codes[{self.own}], {amount})",
            f"add(sums, {self.choose.among([*self.ids, '0'])}, codes[{self.own}])",
        ]
        return [f"cuda.atomic.{self.choose.among(forms)}"]

    def _race(self) -> Lines:
        """Ahead of all else, so that it is never dead code."""
        self.is_racy = True
        first, rest = self.ids[0], "".join(f", {each}" for each in self.ids[1:])
        forms = [
            f"out[{self.own}] = out[{first} - 1{rest}] + 1",
            f"out[{first} // 2{rest}] += 1",
            f"out[{first} % 2{rest}] += 1",
            f"flat[{first}] += flat[{first} + 1]",
            f"bins[codes[{self.own}]] += 1",
            f"marks[{self.own}] = cuda.atomic.add(totals, 0, 1)",
            f"flat[2 * {first} + 2] += flat[2 * {first}]",
        ]
        return [self.choose.among(forms)]

    @part
    def simple(self) -> Lines:
        form = self.choose.below(11)
        if form == 10:
            forms = [
                f"(n * 3 + {self._offset()}) % 11",
                f"min(n + {self.ids[0]}, 9)",
                "n + 1",
                f"max(n - {self._offset()}, -2)",
            ]
            return [f"n = {self.choose.among(forms)}"]
        if form == 9:
            return self._product()
        if form == 8:
            return self._atomic()
        if form == 7:
            return [f"marks[{self.own}] {self.choose.among(['=', '+='])} {self.choose.among(self.ids)} + r"]
        targets = ["x", "y", f"out[{self.own}]", f"out[{self.own}]", f"flat[{self._flat_index()}]", "own[1]"]
        return [f"{self.choose.among(targets)} {self.choose.among(['=', '+=', '*='])} {self._value()}"]

    def _guarded(self, body: Lines, axes: list[int]) -> Lines:
        places = ["xyz"[axis] for axis in axes]
        if self.is_loop:
            for (index, own), axis in reversed(list(zip(enumerate(self.ids), axes, strict=True))):
                start, step = f"cuda.grid(3)[{axis}]", f"cuda.gridsize(3)[{axis}]"
                body = indented(f"for {own} in range({start}, a.shape[{index}], {step}):", body)
            return body
        if self.is_flat:
            lines = []
            for axis in axes if max(axes) < self.rank else range(self.rank):
                lines += [f"{self.ids[axis]} = place % a.shape[{axis}]", f"place //= a.shape[{axis}]"]
            lines[-2] = lines[-2].partition(" %")[0]
            return ["place = cuda.grid(1)", *indented("if place < a.size:", lines + body)]
        forms = ["cuda.blockIdx.{0} * cuda.blockDim.{0} + cuda.threadIdx.{0}", "cuda.grid(3)['xyz'.index('{0}')]"]
        form = self.choose.among(forms)
        lines = [
            f"{own} = {form.format(place)}".replace(f"'xyz'.index('{place}')", str("xyz".index(place)))
            for own, place in zip(self.ids, places, strict=True)
        ]
        guarded = self.ids[:-1] if self.has_own_loop else self.ids
        if self.has_own_loop:
            lines.pop()
            body = indented(f"for {self.ids[-1]} in range({self.choose.among(['', 'r, '])}a.shape[-1]):", body)
        inside = [f"{own} < a.shape[{axis}]" for axis, own in enumerate(guarded)]
        outside = [f"{own} >= a.shape[{axis}]" for axis, own in enumerate(guarded)]
        if self.choose.one_in(2):
            return lines + indented(f"if {' or '.join(outside)}:", ["return"]) + body
        return lines + indented(f"if {' and '.join(inside)}:", body)

    def _shapes(self, axes: list[int]) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        block, grids = [1, 1, 1], [[1, 1, 1], [1, 1, 1]]
        covered = zip(axes[: self.rank - self.has_own_loop], self.sizes, strict=False)
        for axis, size in [(0, math.prod(self.sizes))] if self.is_flat else covered:
            block[axis] = self.choose.among([[1, 7, 32, 256], [1, 3, 8, 16], [1, 2, 5]][self.rank - 1])
            block[axis] = min(block[axis], 64)
            for grid in grids:
                grid[axis] = max(math.ceil(size / block[axis]) + self.choose.among([0, 0, 0, 1, -1]), 1)
        if self.is_racy:
            grids = [[max(blocks, 4) for blocks in grids[0]]]
        return [(tuple(grid), tuple(block)) for grid in grids]

    @part
    def _mapping(self) -> tuple[str | int, bool]:
        is_exact = self.choose.one_in(2)
        if self.choose.one_in(3):
            return self.choose.below(8), is_exact
        names, words, threads, copies = list("xyz"), [], 1, 1
        for place in range(3):
            name = names.pop(self.choose.below(len(names)))
            own = self.choose.among([each for each in [1, 2, 4, 32, 3] if threads * each <= 128])
            adjacent = self.choose.among([each for each in [1, 1, 2, 4, 3] if copies * each <= 16])
            groups = self.choose.among([each for each in [1, 1, 2, 3] if copies * adjacent * each <= 16])
            threads, copies = threads * own, copies * adjacent * groups
            blocks = self.choose.among(["", "", "", "@1", "@2"]) if place < 2 else ""
            words.append(f"{name}={own}x{adjacent}x{groups}{blocks}")
        words += [
            each for each in ["unroll=4", f"stage={self.choose.among([4, 8, 3])}", "combine"] if self.choose.one_in(2)
        ]
        return ",".join(words), is_exact

    def program(self) -> Program:
        free = list(range(3 if self.choose.one_in(4) else self.rank))
        axes = [free.pop(self.choose.below(len(free))) for _ in self.ids]
        body = ["x = y = a[" + self.own + "]", "own = cuda.local.array(2, a.dtype)", "own[1] = x", "n = 2"]
        if self.choose.one_in(12) and self.sizes[0] > 8:
            body += self._race()
        body += self._product() if self.choose.one_in(3) else []
        body += self.block(4)
        if self.has_own_loop and self.choose.one_in(3):  # Its rounds then need their order.
            body += [f"out[{self.own}] += out[{self.own} - 1]"]
        if self.may_raise:
            only = " and ".join(f"{own} == {size // 2}" for own, size in zip(self.ids, self.sizes, strict=True))
            body += indented(f"if {only}{self.choose.among(['', ' and x != -1'])}:", ["raise ValueError('here')"])
        body += [f"out[{self.own}] {self.choose.among(['=', '+='])} x + y + n"]
        source = kernel_source(_PARAMETERS, self._guarded(body, axes), {}) + _ARGUMENTS.format(
            real=self.choose.among(["f4", "f8"]),
            integer=self.choose.among(["i4", "i8", "i2"]),
            total=self.choose.among(["i4", "i8", "u4"]),
            fortran=self.choose.one_in(6),
            sizes=self.sizes,
            depth=self.depth,
            radius=self.choose.below(3),
        )
        source += f"shapes = {self._shapes(axes)}\nboundscheck = {self.choose.one_in(10)}\nis_racy = {self.is_racy}\n"
        return Program(source, self.choose.several(3, 3, self._mapping))


def generate(choose: Choices) -> Program:
    return _Generator(choose).program()
