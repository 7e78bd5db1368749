"""Each instruction of instructions.txt, on edge values, against what a GPU gave.

After a change to the table or the inputs, record again on a GPU: `pytest tests/cpu/test_instructions.py` with
CUPOLA_RECORD=1.
"""

import functools
import hashlib
import io
import itertools
import lzma
import os
import re
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
RECORDING = HERE / "generated" / "instructions.npy.xz"
EDGES = 24
CASES = EDGES * EDGES
FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
OPERAND = re.compile(r"([<>])(\w+)")


def width(kind):
    if kind in ("count", "angle") or kind.endswith("x2"):
        return 32
    return 1 if kind == "pred" else int(re.search(r"\d+", kind).group())


def noise(seed, count):
    return [int(x) for x in np.frombuffer(hashlib.shake_128(seed.encode()).digest(8 * count), "<u8")]


def float_values(kind):
    fraction = FRACTION_BITS[kind]
    sign = 1 << (width(kind) - 1)
    unit = 1 << fraction
    infinity = sign - unit
    one = infinity >> 1 & infinity

    def power(exponent, bits=0):
        return min(max(one + exponent * unit, 0) + bits % unit, infinity - 1)

    edges = [0, sign, one, sign | one, infinity, sign | infinity, infinity + unit // 2 + 3, sign | infinity + 5]
    edges += [1, sign | unit - 1, unit, sign | unit + 1, infinity - 1, sign | infinity - 1, one - 1, one + 1]
    edges += [power(-1), sign | power(1, unit // 4), power(-fraction - 1), power(1, unit // 2)]
    edges += [power(e, bits) | bits & sign for e, bits in zip((-2, 0, 3, 7), noise(kind, 4), strict=True)]
    # The limits of the integers and of the shorter floats, and ties when rounding to them.
    for exponent in (-150, -149, -127, -126, -25, -24, -14, -10, -7, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128):
        edges += [power(exponent), sign | power(exponent), max(power(exponent) - 1, 0)]
    edges += [power(0, odd * unit >> kept) for kept in (3, 4, 8, 11, 24) for odd in (1, 3)]
    return edges + [power(bits % 23 - 11, bits >> 8) | bits & sign for bits in noise(kind + "more", 24)]


@functools.cache
def values(kind):
    """Bit patterns, of which the first EDGES are the most telling."""
    if kind == "count":
        return [0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 23, 24, 30, 31, 32, 33, 40, 62, 63, 64, 65, 128, 255]
    if kind == "angle":
        return np.linspace(-3.125, 3.125, 101, dtype="<f4").view("<u4").tolist()
    if kind.endswith("x2"):
        lane = values(kind[:-2])
        return [low | lane[(7 * i + 3) % len(lane)] << 16 for i, low in enumerate(lane)]
    if kind in FRACTION_BITS:
        return float_values(kind)
    top = 1 << (width(kind) - 1)
    edges = [0, 1, 2, 3, 7, -1, -2, -7, top, top - 1, top + 1, top // 2, 127, 128, 255, -129]
    edges += [
        0x7FFF,
        0x8000,
        0x80_0000,
        0x100_0001,
        *noise(f"bits{top}", 4),
        65519,
        65520,
        2**32,
        2**53 + 1,
        2**62 + 2**38 + 1,
    ]
    return [edge % (2 * top) for edge in edges + noise(f"more{top}", 20)]


def input_column(kind, position, count):
    """One input takes all its values, two take every pair of edges, and more take a sample of them."""
    choices = np.array(values(kind), np.uint64)
    index = np.arange(CASES)
    if count == 1:
        return choices[index % len(choices)]
    if position < 2:
        return choices[index // EDGES if position == 0 else index % EDGES]
    return choices[np.array(noise(f"column{position}", CASES), np.uint64) % np.uint64(EDGES)]


class Row:
    """A line of the table, as one kernel."""

    def __init__(self, line):
        self.line = line
        text, _, tolerance = line.partition(" ~ ")
        self.tolerance = [float(number) for number in tolerance.split()]
        types, _, code = text.rpartition(" :: ")
        pieces = [piece.split("|") if i % 2 else [piece] for i, piece in enumerate(re.split(r"[()]", code))]
        self.forms = [
            "".join(form).replace("T", t) for t in types.split() or ["T"] for form in itertools.product(*pieces)
        ]
        self.results = [(form, kind) for form in self.forms for way, kind in OPERAND.findall(form) if way == ">"]

    def inputs(self, form):
        kinds = [kind for way, kind in OPERAND.findall(form) if way == "<"]
        return [input_column(kind, position, len(kinds)) for position, kind in enumerate(kinds)]

    def ptx(self):
        columns = {"<": itertools.count(), ">": itertools.count()}
        body = ""
        for form in self.forms:
            before, after = [], []

            def register(match, before=before, after=after):
                way, bits = match[1], width(match[2])
                column = next(columns[way])
                name, base = (f"%i{column}", "%in") if way == "<" else (f"%o{column}", "%out")
                address = f"[{base}+{8 * CASES * column}]"
                before.append(f".reg .pred {name};" if bits == 1 else f".reg .b{max(bits, 16)} {name};")
                if bits > 1 and way == "<":
                    before.append(f"ld.global.b{bits} {name}, {address};")
                elif bits > 1:
                    after.append(f"st.global.b{bits} {address}, {name};")
                elif way == "<":
                    before.append(f"ld.global.b32 %temporary, {address}; setp.ne.b32 {name}, %temporary, 0;")
                else:
                    after.append(f"selp.b32 %temporary, 1, 0, {name}; st.global.b32 {address}, %temporary;")
                return name

            code = OPERAND.sub(register, form)
            body += "\n".join([*before, code + ";", *after, ""])
        return f"""
            .visible .entry k(.param .u64 in, .param .u64 out, .param .u64 scratch) {{
              .reg .b64 %in, %out, %global; .reg .b32 %thread, %shared, %temporary; .reg .pred %predicate;
              .shared .align 16 .b8 cells[{16 * CASES}];
              mov.u32 %thread, %tid.x;
              ld.param.u64 %in, [in]; mad.wide.u32 %in, %thread, 8, %in;
              ld.param.u64 %out, [out]; mad.wide.u32 %out, %thread, 8, %out;
              ld.param.u64 %global, [scratch]; mad.wide.u32 %global, %thread, 16, %global;
              mov.u32 %shared, cells; mad.lo.u32 %shared, %thread, 16, %shared;
              {body}
            }}"""

    def run(self, load_ptx):
        inputs = np.array([column for form in self.forms for column in self.inputs(form)] or [[0]], np.uint64)
        outputs = np.zeros((len(self.results), CASES), np.uint64)
        load_ptx(self.ptx()).launch(1, CASES, inputs, outputs, np.zeros(2 * CASES, np.uint64))
        return outputs

    def agrees(self, form, kind, got, recorded):
        same = got == recorded
        if kind == "f64" and form.count("<f64") > 1:
            # Which of several NaNs comes out depends on the order in which the assembler leaves the operands.
            several = sum(np.isnan(as_float(kind, column)).astype(int) for column in self.inputs(form)) > 1
            same |= several & np.isnan(as_float(kind, got)) & np.isnan(as_float(kind, recorded))
        if self.tolerance:
            relative, absolute = self.tolerance
            with np.errstate(all="ignore"):
                return same | np.isclose(as_float(kind, got), as_float(kind, recorded), relative, absolute, True)
        return same


def as_float(kind, bits):
    if kind == "bf16":
        kind, bits = "f32", bits << np.uint64(16)
    size = width(kind) // 8
    return bits.astype(f"u{size}").view(f"f{size}").astype(np.float64)


ROWS = [Row(line) for line in (HERE / "instructions.txt").read_text().splitlines() if line and line[0] != "#"]


@pytest.fixture(scope="module")
def recording(load_ptx):
    """The results of each row. They are stored as planes of bytes, which compress well."""
    if os.environ.get("CUPOLA_RECORD"):
        assert os.environ["CUPOLA_DEVICE"] != "cpu", "only a GPU can record"
        results = np.concatenate([row.run(load_ptx) for row in ROWS]).astype("<u8")
        stream = io.BytesIO()
        np.save(stream, results.view(np.uint8).reshape(-1, CASES, 8).transpose(0, 2, 1).copy())
        RECORDING.write_bytes(lzma.compress(stream.getvalue(), preset=9 | lzma.PRESET_EXTREME))
    planes = np.load(io.BytesIO(lzma.decompress(RECORDING.read_bytes())))
    results = planes.transpose(0, 2, 1).copy().view("<u8")[..., 0]
    ends = np.cumsum([len(row.results) for row in ROWS])
    assert ends[-1] == len(results), "the table has changed since it was recorded"
    return dict(zip(ROWS, np.split(results, ends[:-1]), strict=True))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.line[:60])
def test_instruction_gives_the_recorded_results(row, recording, load_ptx, each_tier):
    problems = []
    for (form, kind), got, recorded in zip(row.results, row.run(load_ptx), recording[row], strict=True):
        wrong = np.flatnonzero(~row.agrees(form, kind, got, recorded))
        for case in wrong[:: max(len(wrong) // 3, 1)]:
            inputs = " ".join(f"{column[case]:x}" for column in row.inputs(form))
            problems.append(f"{form} of {inputs}: {got[case]:x}, not {recorded[case]:x} ({len(wrong)} such cases)")
    assert not problems, "\n".join(problems)
