import hashlib
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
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


def test_entries_are_raw_files_beside_whatever_else_is_there(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    keys = [bytes(range(length)) for length in (0, 55, 56, 64, 200)]
    FileStreamProgramCache(tmp_path).update((key, key[::-1]) for key in keys)
    assert all((tmp_path / f"{hashlib.sha256(key).hexdigest()}.program").read_bytes() == key[::-1] for key in keys)
    FileStreamProgramCache(tmp_path).clear()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(NotADirectoryError):
        FileStreamProgramCache(tmp_path / "notes.txt")
