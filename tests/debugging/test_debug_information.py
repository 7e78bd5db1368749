"""What debug=True tells cuda-gdb. The judges are NVIDIA's assembler, and LLVM's reader of the DWARF that it writes."""

import collections
import re
import shutil
import subprocess

import numpy as np
import pytest
from cupola import core, cuda, types

Pair = collections.namedtuple("Pair", "low high")
RECORD = np.dtype([("x", "i4"), ("y", "f8", 2)])


@cuda.jit(device=True, inline=True)
def inlined(number):
    twice = 2 * number
    return twice


@cuda.jit(device=True)
def called(row):
    first = row[0]
    return first


def function(values, records, factor):
    position = cuda.grid(1)
    tile = cuda.shared.array(4, np.float32)
    total = 0
    for column in range(values.shape[1]):
        total += inlined(values[position, column]) + inlined(factor)
    flag, wave, pair, maybe = total > 0, 1j * total, Pair(np.int8(1), factor), None if position else total
    record = records[0]
    changing = values.shape
    changing = values[position]
    tile[position] = called(changing) + pair.high + record.y[1]
    values[position, 0] = tile[position] + wave.imag * flag + (maybe is None)


TYPES = types.float32[:, ::1], types.from_dtype(RECORD)[::1], types.float64
NAMES = set("values records factor position tile total column flag wave pair maybe record changing changing$1".split())
NAMES |= {"number", "twice", "row", "first"}


@pytest.mark.parametrize("opt", [False, True])
def test_describes_variables_and_computes_the_same(opt):
    kernel = cuda.jit(debug=True, opt=opt)(function)
    values, records = np.arange(12, dtype=np.float32).reshape(4, 3), np.ones(1, RECORD)
    expected = values.copy()
    cuda.jit(function)[1, 4](expected, records, 2.0)
    kernel[1, 4](values, records, 2.0)
    np.testing.assert_array_equal(values, expected)
    assert set(re.findall(r'DILocalVariable\(name: "(.*?)"', kernel.inspect_llvm(kernel.signatures[0]))) == NAMES
    assert ".debug_info" in kernel.inspect_asm(kernel.signatures[0])


@pytest.mark.parametrize("output", ["ptx", "ltoir"])
def test_the_machine_code_has_their_types_and_places(output, tmp_path):
    dump = shutil.which("llvm-dwarfdump-22") or shutil.which("llvm-dwarfdump") or pytest.skip("needs llvm-dwarfdump")
    code, _ = cuda.compile(function, TYPES, debug=True, opt=False, device=False, abi="numba", cc=(9, 0), output=output)
    unit = core.ObjectCode.from_ptx(code.encode()) if output == "ptx" else core.ObjectCode.from_ltoir(code)
    options = core.LinkerOptions(arch="sm_90", debug=True, link_time_optimization=output == "ltoir")
    (tmp_path / "kernel.cubin").write_bytes(core.Linker(unit, options=options).link("cubin").code)
    text = subprocess.run([dump, tmp_path / "kernel.cubin"], capture_output=True, text=True, check=True).stdout
    entries = [each for each in text.split("\n\n") if re.search("DW_TAG_(variable|formal_parameter)", each)]
    assert all("DW_AT_location" in each for each in entries if "number" not in each and "twice" not in each)
    described = dict(re.findall(r'DW_AT_name\s+\("(\S+)"\)(?:\n.*decl.*)*\n.*DW_AT_type\s+\(\w+ "(.*)"\)', text))
    expected = {"values": "array(float32, 2d)", "position": "int64", "total": "float64"}
    expected |= {"flag": "bool", "wave": "complex128", "changing": "int64[2]", "low": "int8", "y": "float64[2]"}
    assert NAMES <= described.keys()
    assert {name: described[name] for name in expected} == expected


def test_lines_alone_describe_no_variables():
    assert "DILocalVariable" not in cuda.jit(lineinfo=True)(function).inspect_llvm(TYPES)


def test_compiled_code_has_the_instruction_for_a_breakpoint(monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    assert "brkpt" in cuda.compile_ptx(lambda: breakpoint(), (), cc=(9, 0))[0]
