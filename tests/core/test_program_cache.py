import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from cupola import core
from cupola.core import Program, ProgramOptions
from cupola.core.utils import FileStreamProgramCache, InMemoryProgramCache, make_program_cache_key

SOURCE = 'extern "C" __global__ void k() { int unused; }'
OPTIONS = ProgramOptions(arch="sm_80")


@pytest.fixture(params=["memory", "files"])
def make_cache(request, tmp_path):
    if request.param == "memory":
        return InMemoryProgramCache
    return lambda **keywords: FileStreamProgramCache(tmp_path / "mes programmes", **keywords)


def test_mapping(make_cache):
    with make_cache() as cache:
        cache.update({"a": b"1", b"../b": bytearray(b"22")})
        assert (cache[b"a"], cache.get("../b"), cache.get("c", b""), len(cache)) == (b"1", b"22", b"", 2)
        del cache["a"]
        for missing in (cache.__getitem__, cache.__delitem__):
            with pytest.raises(KeyError):
                missing("a")
        with pytest.raises(TypeError):
            cache["a"] = 5
        cache.clear()
        assert len(cache) == 0


def test_the_entry_read_longest_ago_goes(make_cache):
    cache = make_cache(max_size_bytes=25)
    cache.update([("a", bytes(10)), ("b", bytes(10))])
    assert cache["a"]
    cache["c"] = bytes(10)
    assert [cache.get(key) is not None for key in "abc"] == [True, False, True]


def test_readers_see_whole_entries(make_cache):
    cache = make_cache(max_size_bytes=1 << 16)

    def work(number):
        cache["key"] = bytes([number]) * 10000
        return cache["key"]

    with ThreadPoolExecutor(4) as pool:
        assert all(len(entry) == 10000 and len(set(entry)) == 1 for entry in pool.map(work, range(20)))


def test_a_hit_skips_the_compiler_and_damage_is_a_miss(make_cache):
    cache = make_cache()

    def compile_once():
        logs = io.StringIO()
        return Program(SOURCE, "c++", OPTIONS).compile("cubin", logs=logs, cache=cache).code, bool(logs.getvalue())

    code, compiled = compile_once()
    assert compiled and compile_once() == (code, False)
    cache[make_program_cache_key(code=SOURCE, code_type="c++", options=OPTIONS, target_type="cubin")] = code[:100]
    assert compile_once() == (code, True)


def test_keys():
    base = {"code": SOURCE, "code_type": "c++", "options": OPTIONS, "target_type": "cubin"}
    changes = [
        {},
        {"code": SOURCE + " "},
        {"target_type": "ptx"},
        {"options": ProgramOptions(arch="sm_90")},
        {"options": ProgramOptions(arch="sm_80", fma=False)},
        {"name_expressions": ["k"]},
        {"extra_digest": b""},
    ]
    assert len({make_program_cache_key(**base | change) for change in changes * 2}) == len(changes)
    for options, message in (({"include_path": "."}, "extra_digest"), ({"create_pch": "a.pch"}, "side effect")):
        with pytest.raises(ValueError, match=message):
            make_program_cache_key(**base | {"options": ProgramOptions(arch="sm_80", **options)})


def test_entries_are_files_of_code_beside_whatever_else_is_there(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    code = Program(SOURCE, "c++", OPTIONS).compile(
        "ptx", cache=FileStreamProgramCache(tmp_path, max_size_bytes=1 << 30)
    )
    (entry,) = tmp_path.glob("*.program")
    assert entry.read_bytes().startswith(code.code)
    assert Program(entry.read_bytes(), "ptx", OPTIONS).compile("cubin").code
    FileStreamProgramCache(tmp_path).clear()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(NotADirectoryError):
        FileStreamProgramCache(tmp_path / "notes.txt")


DAMAGE = {
    "empty": lambda data, other: b"",
    "cut short": lambda data, other: data[: len(data) // 2],
    "zeros": lambda data, other: data[:100].ljust(len(data), b"\0"),
    "one bit": lambda data, other: data[:100] + bytes([data[100] ^ 1]) + data[101:],
    "longer": lambda data, other: data + b"\n",
    "another's": lambda data, other: other,
    "without a checksum": lambda data, other: bytes(1000),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damage_to_a_file_is_a_miss(tmp_path, damage):
    cache = FileStreamProgramCache(tmp_path)
    cache.update({"a": b"a" * 1000, "b": b"b" * 1000})
    first, second = sorted(tmp_path.iterdir(), key=lambda path: path.read_bytes())
    first.write_bytes(DAMAGE[damage](first.read_bytes(), second.read_bytes()))
    assert (cache.get("a"), cache["b"]) == (None, b"b" * 1000)
    cache["a"] = b"again"
    assert cache["a"] == b"again"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(path, path)])
def test_what_is_no_file_is_a_miss(tmp_path, make):
    cache = FileStreamProgramCache(tmp_path)
    code = Program(SOURCE, "c++", OPTIONS).compile("ptx", cache=cache).code
    (entry,) = tmp_path.iterdir()
    entry.unlink()
    make(entry)
    assert Program(SOURCE, "c++", OPTIONS).compile("ptx", cache=cache).code == code


def test_a_full_disk_costs_only_the_entry(run_python):
    script = f"""
        import os, resource
        from cupola.core import Program
        from cupola.core.utils import FileStreamProgramCache

        cache = FileStreamProgramCache("cache")
        cache.update(dict(kept=b"1", replaced=b"2"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        cache["replaced"] = bytes(200)
        assert Program({SOURCE!r}, "c++", dict(arch="sm_80")).compile("ptx", cache=cache).code
        assert (cache["kept"], cache.get("replaced"), len(os.listdir("cache"))) == (b"1", None, 1)
    """
    run_python(script=script)


def test_a_folder_that_cannot_be_written_costs_only_the_entries(run_python, tmp_path):
    script = """
        import os
        from cupola.core.utils import FileStreamProgramCache

        os.chmod(".", 0o555)
        if os.geteuid() == 0:
            os.seteuid(65534)
        cache = FileStreamProgramCache("cache")
        cache["key"] = b"1"
        assert (cache.get("key"), len(cache)) == (None, 0)
    """
    run_python(script=script)
    tmp_path.chmod(0o755)


def test_a_large_cache_keeps_its_limit_with_writers_that_have_none(tmp_path):
    limited, free = FileStreamProgramCache(tmp_path, max_size_bytes=16 << 20), FileStreamProgramCache(tmp_path)
    for number in range(0, 40, 2):
        free[str(number)] = bytes(1 << 20)
        limited[str(number + 1)] = bytes(1 << 20)
        assert min(number, 13) <= len(limited) <= 16 and limited.get(str(number))


def test_a_header_beside_the_program_is_in_the_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = InMemoryProgramCache()
    for value in 1234, 5678:
        (tmp_path / "value.h").write_text(f"__device__ int value = {value};")
        assert b"%d" % value in Program('#include "value.h"', "c++", OPTIONS).compile("ptx", cache=cache).code


def test_a_key_leaves_out_what_the_compiler_ignores():
    def key(names=(), target="cubin", **options):
        options = core.ProgramOptions(arch="sm_80", **options)
        return core.utils.make_program_cache_key(
            code=".version 7.0", code_type="ptx", options=options, target_type=target, name_expressions=names
        )

    assert key() == key(["k<int>"]) == key(use_libdevice=True) != key(max_register_count=32)
    with pytest.raises(ValueError, match="only supported for NVVM"):
        key(extra_sources=[("a", "b")])
    with pytest.raises(ValueError, match="Unsupported target_type"):
        key(target="ltoir")
