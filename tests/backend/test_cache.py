"""The disk cache hits whenever it may, and never gives stale or damaged code."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cupola import cuda

SOURCE = """
def helper(x):
    return x * {factor}
helper = cuda.jit(device=True)(helper)
def kernel(out):
    out[0] = helper(out[0]) + OFFSET
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CUPOLA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(root):
    return [path for path in root.rglob("[!.]*") if path.is_file()]


def run(factor=2, offset=1, above="", **options):
    """Compiles and checks a new kernel object, and tells whether it came from the cache."""
    scope = {"cuda": cuda, "OFFSET": offset}
    exec(compile(above + SOURCE.format(factor=factor), "cached.py", "exec"), scope)
    kernel, out = cuda.jit(**options)(scope["kernel"]), cuda.to_device(np.full(1, 10))
    kernel[1, 1](out)
    assert out[0] == 10 * factor + offset
    return bool(kernel.stats.cache_hits)


def test_an_unrelated_edit_hits():
    assert [run(), run(), run(above="import math\n\n\ndef other(): pass\n")] == [False, True, True]


@pytest.mark.parametrize("change", [{"factor": 3}, {"offset": 2}, {"fastmath": True}, {"max_registers": 40}], ids=str)
def test_a_relevant_change_misses(change):
    assert [run(), run(**change), run(**change)] == [False, False, True]


def test_cache_false_neither_reads_nor_writes(root):
    assert not run(cache=False) and not entries(root)
    assert [run(), run(cache=False)] == [False, False]


@pytest.mark.cpu
def test_a_fault_in_cached_code_names_the_present_line():
    for blank_lines in 0, 40:
        scope = {}
        exec(compile("\n" * blank_lines + "def kernel(a, i):\n    a[i] = 1", "moved.py", "exec"), scope)
        kernel = cuda.jit(scope["kernel"])
        with pytest.raises(Exception, match=rf"moved\.py\D+{blank_lines + 2}\b"):
            kernel[1, 1](cuda.device_array(4), 2**40)
            cuda.synchronize()
    assert kernel.stats.cache_hits


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped early", "flipped late", "huge length"])
def test_a_damaged_entry_is_replaced(root, damage):
    run()
    (entry,) = entries(root)
    data = bytearray(entry.read_bytes())
    if damage.startswith("flipped"):
        data[40 if damage.endswith("early") else -200] ^= 1
    elif damage == "huge length":
        data[8:16] = b"\xff" * 8
    entry.write_bytes({"empty": b"", "truncated": data[: len(data) // 2]}.get(damage, data))
    assert [run(), run()] == [False, True]


def test_entries_are_private_and_a_folder_that_others_can_write_is_ignored(root):
    run()
    (entry,) = entries(root)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, entry.parent)] == [0o600, 0o700]
    entry.parent.chmod(0o777)
    assert not run()


def test_an_unusable_folder_is_harmless(root):
    root.write_text("a file is in the way")
    assert [run(), run()] == [False, False]


def test_the_size_is_bounded_and_recent_entries_stay(root, monkeypatch):
    monkeypatch.setenv("CUPOLA_CACHE_SIZE_MB", "0.08")
    run()
    for offset in range(100, 130):
        run(offset=offset)
        assert run()
    assert 1 < len(entries(root)) < 30
    assert sum(path.stat().st_size for path in entries(root)) <= 0.08 * 2**20


def test_threads_that_store_one_entry_at_once(root):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run(), range(8)))
    assert len(entries(root)) == 1 and run()


def test_linked_source_and_its_headers_are_in_the_key(tmp_path, launch):
    (tmp_path / "inner").mkdir()
    (tmp_path / "outer.h").write_text('#include "inner/value.h"\n')
    source = tmp_path / "linked.cu"
    source.write_text('#include "outer.h"\nextern "C" __device__ int value() { return VALUE; }')
    value = cuda.declare_device("value", "int32()", link=[source], abi="c")

    def fill(out):
        out[0] = value()

    for number, hit in (1, False), (1, True), (2, False):
        (tmp_path / "inner/value.h").write_text(f"#define VALUE {number}\n")
        kernel = cuda.jit(fill)
        assert launch(kernel, 1, 1, np.zeros(1))[0] == number
        assert bool(kernel.stats.cache_hits) == hit


PROGRAM = """
import os, resource, signal
import numpy as np
from cupola import cuda

if "FULL" in os.environ:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

@cuda.jit
def kernel(out):
    out[0] = 42

out = cuda.device_array(1)
kernel[1, 1](out)
print(out[0], bool(kernel.stats.cache_hits), "libcupola_llvm" in open("/proc/self/maps").read())
"""


def test_a_new_process_hits_after_one_whose_disk_was_full(root, run_python, on_gpu):
    assert run_python(script=PROGRAM, FULL="1").stdout.split()[:2] == ["42.0", "False"]
    assert not entries(root)
    assert run_python(script=PROGRAM).stdout.split()[:2] == ["42.0", "False"]
    assert run_python(script=PROGRAM).stdout.split() == ["42.0", "True", str(not on_gpu)]


def test_the_default_place_is_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CUPOLA_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path / "caches"))
    run()
    assert entries(Path(tmp_path, "caches", "cupola"))
