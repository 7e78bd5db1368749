"""The generated descriptions of the C APIs: for each, a base table and one JSON merge patch per later release."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

#: Sections ("functions", "enums", "structs", "handles", "callbacks", "aliases", "constants"), each by name.
Table = dict[str, dict[str, Any]]

APIS = ("driver", "runtime", "nvrtc", "nvjitlink", "nvvm", "nvml", "nvfatbin", "cufile")

#: C's own types, as their codes in the `struct` module.
PRIMITIVES = {
    **{"char": "b", "signed char": "b", "unsigned char": "B", "short": "h", "unsigned short": "H"},
    **{"int": "i", "unsigned int": "I", "long": "q", "unsigned long": "Q", "long long": "q"},
    **{"unsigned long long": "Q", "size_t": "Q", "float": "f", "double": "d", "bool": "?"},
    **{"uint8_t": "B", "uint16_t": "H", "int32_t": "i", "uint32_t": "I", "int64_t": "q", "uint64_t": "Q"},
}


def version_number(version: str | int | tuple[int, ...]) -> int:
    """12040 for "12.4", "12.4.1", (12, 4) or 12040."""
    if isinstance(version, int) and version >= 1000:
        return version
    parts = [str(part) for part in version] if isinstance(version, tuple) else str(version).split(".")
    if isinstance(version, float) or not 2 <= len(parts) <= 3 or not all(part.isdecimal() for part in parts):
        raise ValueError(f"{version!r} is not a CUDA version: write it as '12.4', (12, 4) or 12040")
    return int(parts[0]) * 1000 + int(parts[1]) * 10


def version_text(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def cufile_version(release: int) -> int:
    """1150 for 13000. cuFile counts on by one for each CUDA release, the unpublished 12.7 included."""
    return release % 1000 + (1050 if release < 13000 else 1150)


def patched(base: dict[str, Any], patch: dict[str, Any], *, keep: bool = False) -> dict[str, Any]:
    """`base` with a merge patch applied, sharing what is unchanged. With `keep`, nothing is removed."""
    result = dict(base)
    for key, value in patch.items():
        if value is None:
            if not keep:
                result.pop(key, None)
        elif isinstance(value, dict) and key in base:
            result[key] = patched(base[key], value, keep=keep)
        else:
            result[key] = value
    return result


@cache
def history(api: str) -> dict[int, Table]:
    """The whole table of each release, oldest first."""
    with open(os.path.join(os.path.dirname(__file__), "generated", f"{api}.json"), "rb") as file:
        patches = json.load(file)
    tables: dict[int, Table] = {}
    table: Table = {}
    for release, patch in patches.items():
        table = tables[version_number(release)] = patched(table, patch)
    return tables


def release_at(api: str, version: int) -> int:
    """The newest release that is not later than `version`."""
    releases = [release for release in history(api) if release <= version]
    if not releases:
        oldest = version_text(min(history(api)))
        raise ValueError(f"the {api} API is known from CUDA {oldest} on, not for {version_text(version)}")
    return releases[-1]


def split_param(param: str) -> tuple[str, str]:
    """The type and the name in "const char* name"."""
    type, _, name = param.rpartition(" ")
    return type, name


def known_version(version: str | int | tuple[int, ...]) -> int:
    """As `version_number`, but a release that is newer than the tables is an error."""
    number, newest = version_number(version), max(history("nvvm"))
    if number // 10 > newest // 10:
        raise ValueError(
            f"CUDA {version_text(number)} is newer than {version_text(newest)}, the last that Cupola knows"
        )
    return number


def c_declaration(name: str, function: dict[str, Any]) -> str:
    """ "cuMemAlloc(CUdeviceptr* dptr, size_t bytesize)"."""
    return f"{name}({', '.join(function['params'])})"
