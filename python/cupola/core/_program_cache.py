"""Caches of compiled programs: maps from keys to the bytes of object code."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeAlias

from cupola import _core
from cupola._core import ObjectCode
from cupola.core._options import coerce
from cupola.core._toolchain_options import ProgramOptions

_Key: TypeAlias = bytes | str
_Code: TypeAlias = bytes | bytearray | memoryview | ObjectCode

_KEY_FORMAT = 1
_WRITE_FILES = ("create_pch", "time", "fdevice_time_trace")
_READ_FILES = ("include_path", "pre_include", "pch", "use_pch", "pch_dir")
_BACKENDS = {"c++": "nvrtc", "ptx": "nvjitlink", "nvvm": "nvvm"}
_ABANDONED_AFTER_SECONDS = 3600


def _as_bytes(text: str | bytes | bytearray) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)


def _key_bytes(key: _Key) -> bytes:
    if not isinstance(key, (bytes, str)):
        raise TypeError(f"a cache key must be bytes or str, got {type(key).__name__}")
    return _as_bytes(key)


def _code_bytes(value: _Code) -> bytes:
    if not isinstance(value, (bytes, bytearray, memoryview, ObjectCode)):
        raise TypeError(f"a cache holds bytes or ObjectCode, got {type(value).__name__}")
    return bytes(value)


def _checked_limit(max_size_bytes: int | None) -> int | None:
    if max_size_bytes is not None and max_size_bytes <= 0:
        raise ValueError(f"max_size_bytes must be positive or None, got {max_size_bytes}")
    return max_size_bytes


def _hidden_inputs(code_type: str, options: ProgramOptions) -> list[str]:
    """The options that bring in files, whose content a key cannot see."""
    if code_type == "nvvm":
        return ["use_libdevice"] if options.use_libdevice else []
    if code_type == "ptx":
        return []
    searches_own_folder = os.path.dirname(options.name or "") and not options.no_source_include
    return [name for name in _READ_FILES if getattr(options, name)] + (["name"] if searches_own_folder else [])


def make_program_cache_key(
    *,
    code: str | bytes,
    code_type: str,
    options: ProgramOptions,
    target_type: str,
    name_expressions: Sequence[str | bytes] = (),
    extra_digest: bytes | None = None,
) -> bytes:
    """A digest of the code, the options, the target, the compiler's version and the kind of device.

    Raises:
        ValueError: If an option writes a file, which a hit would skip, or if one reads files (such as `include_path`)
            and there is no `extra_digest` to stand for their content.
    """
    code_type, target_type = str(code_type).lower(), str(target_type).lower()
    options = coerce(ProgramOptions, options)
    if code_type not in _BACKENDS:
        raise ValueError(f"Unsupported code_type={code_type!r}: use one of {', '.join(_BACKENDS)}")
    if target_type not in ("cubin", "ptx", "ltoir"):
        raise ValueError(f"Unsupported target_type={target_type!r}: use cubin, ptx or ltoir")
    if code_type == "c++" and (writing := [name for name in _WRITE_FILES if getattr(options, name)]):
        raise ValueError(f"a cache hit would skip the side effect of {', '.join(writing)}")
    if extra_digest is None and (reading := _hidden_inputs(code_type, options)):
        raise ValueError(
            f"{', '.join(reading)} reads files: pass a digest of them to make_program_cache_key as extra_digest"
        )
    inputs = (
        _KEY_FORMAT,
        code_type,
        target_type,
        _as_bytes(code),
        str(options.name),
        options.as_bytes(_BACKENDS[code_type], target_type),
        sorted(map(_as_bytes, name_expressions)),
        [tuple(map(_as_bytes, source)) for source in options.extra_sources or ()],
        bool(options.use_libdevice),
        None if extra_digest is None else bytes(extra_digest),
        _core._toolchain_identity(code_type),
    )
    return hashlib.sha256(repr(inputs).encode()).digest()


class ProgramCacheResource(ABC):
    """The interface of a cache. Keys are bytes or str, and values come back as bytes.

    There is no `in`, since another process may evict an entry right after the test: use `get`.
    """

    @abstractmethod
    def __getitem__(self, key: _Key) -> bytes: ...

    @abstractmethod
    def __setitem__(self, key: _Key, value: _Code) -> None: ...

    @abstractmethod
    def __delitem__(self, key: _Key) -> None: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def clear(self) -> None:
        """Remove every entry."""

    def get(self, key: _Key, default: bytes | None = None) -> bytes | None:
        """The entry, or `default` if there is none."""
        try:
            return self[key]
        except KeyError:
            return default

    def update(self, items: Mapping[_Key, _Code] | Iterable[tuple[_Key, _Code]]) -> None:
        """Store each pair in turn."""
        for key, value in items.items() if isinstance(items, Mapping) else items:
            self[key] = value

    def close(self) -> None:  # noqa: B027
        """Release what the cache holds open. The two built-in caches hold nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class InMemoryProgramCache(ProgramCacheResource):
    """A cache for the threads of one process. Beyond `max_size_bytes` it drops the entries read longest ago."""

    def __init__(self, *, max_size_bytes: int | None = None) -> None:
        self._limit = _checked_limit(max_size_bytes)
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def __getitem__(self, key: _Key) -> bytes:
        with self._lock:
            self._entries.move_to_end(_key_bytes(key))
            return self._entries[_key_bytes(key)]

    def __setitem__(self, key: _Key, value: _Code) -> None:
        name, code = _key_bytes(key), _code_bytes(value)
        with self._lock:
            self._size += len(code) - len(self._entries.pop(name, b""))
            self._entries[name] = code
            while self._limit is not None and self._size > self._limit:
                self._size -= len(self._entries.popitem(last=False)[1])

    def __delitem__(self, key: _Key) -> None:
        with self._lock:
            self._size -= len(self._entries.pop(_key_bytes(key)))

    def __len__(self) -> int:
        return len(self._entries)

    def clear(self) -> None:
        """Remove every entry."""
        with self._lock:
            self._entries.clear()
            self._size = 0

    def __repr__(self) -> str:
        return f"<InMemoryProgramCache entries={len(self)} bytes={self._size}>"


class FileStreamProgramCache(ProgramCacheResource):
    """A folder that processes can share, with one file of raw code for each entry. Writes are atomic.

    The default `path` is `programs` in Cupola's cache folder. Beyond `max_size_bytes` the entries read longest ago go.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, *, max_size_bytes: int | None = None) -> None:
        self._limit = _checked_limit(max_size_bytes)
        self._folder = (Path(path) if path is not None else _default_folder()).absolute()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for leftover, status in self._files("*.partial"):
            if status.st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                with contextlib.suppress(OSError):
                    leftover.unlink()

    def _file(self, key: _Key) -> Path:
        return self._folder / f"{hashlib.sha256(_key_bytes(key)).hexdigest()}.program"

    def _files(self, pattern: str = "*.program") -> Iterator[tuple[Path, os.stat_result]]:
        for file in self._folder.glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                yield file, file.stat()

    @staticmethod
    def _touch(file: Path) -> None:
        with contextlib.suppress(OSError):  # A read-only cache still serves.
            os.utime(file, ns=(time.time_ns(),) * 2)

    def __getitem__(self, key: _Key) -> bytes:
        try:
            code = self._file(key).read_bytes()
        except FileNotFoundError:
            raise KeyError(key) from None
        self._touch(self._file(key))
        return code

    def __setitem__(self, key: _Key, value: _Code) -> None:
        file, code = self._file(key), _code_bytes(value)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(suffix=".partial", dir=self._folder)
        try:
            with open(descriptor, "wb") as stream:
                stream.write(code)
                stream.flush()
                os.fsync(descriptor)
            os.replace(partial, file)
        finally:
            Path(partial).unlink(missing_ok=True)
        self._touch(file)
        if self._limit is not None:
            self._evict(self._limit)

    def _evict(self, room: int) -> None:
        for file, status in sorted(self._files(), key=lambda entry: -entry[1].st_mtime_ns):
            room -= status.st_size
            if room < 0:
                file.unlink(missing_ok=True)

    def __delitem__(self, key: _Key) -> None:
        try:
            self._file(key).unlink()
        except FileNotFoundError:
            raise KeyError(key) from None

    def __len__(self) -> int:
        return sum(1 for _ in self._files())

    def clear(self) -> None:
        """Remove every entry, and no other file of the folder."""
        self._evict(-1)

    def __repr__(self) -> str:
        return f"<FileStreamProgramCache {str(self._folder)!r}>"


def _default_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("CUPOLA_CACHE_DIR") or Path(caches, "cupola"), "programs")
