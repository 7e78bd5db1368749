"""The committed tables against the installed headers, and against the generator."""

import re
from pathlib import Path

import pytest
from cupola import _bindings
from cupola.bindings import _tables, driver

ROOT = Path(__file__).parents[2]


def test_every_function_of_the_installed_cuda_h_is_there():
    _, folders, release, problem = _bindings.describe_components()[-1]
    if problem:
        pytest.skip(problem)
    text = Path(folders.split(":")[0], "cuda.h").read_text("latin-1")
    public = text.partition("#if defined(__CUDA_API_VERSION_INTERNAL)\n")[0]
    declared = set(re.findall(r"^(?:__CUDA_DEPRECATED )?CUresult CUDAAPI (cu\w+)", public, re.MULTILINE))
    api = driver.at_version(release)
    assert len(declared) > 400
    assert [name for name in [*declared, "cuGLGetDevices", "cuProfilerStart"] if not hasattr(api, name)] == []


def test_the_cpp_table_and_the_bindings_ask_for_the_same_versions():
    listed = (ROOT / "src/driver/generated/entries.inc").read_text()
    in_cpp = {symbol: int(version) for symbol, version in re.findall(r"SYMBOL\((\w+), \w+_v(\d+)\)", listed)}
    functions = _tables.history("driver")[13000]["functions"]
    in_python = {entry.get("symbol", name): entry["version"] for name, entry in functions.items()}
    assert len(in_cpp) >= 444 and in_cpp.items() <= in_python.items()


@pytest.mark.parametrize("api", _tables.APIS)
def test_the_stubs_are_current(api, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from tools.bindgen import stubs

    text = (ROOT / f"python/cupola/bindings/generated/{api}.pyi").read_text()
    compile(text, f"{api}.pyi", "exec")
    assert text == stubs.stub_file(api)
