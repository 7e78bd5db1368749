"""One API, as one release had it or as the installed libraries have it."""

from __future__ import annotations

import re
import threading
from functools import cache, cached_property
from typing import Any

from cupola import _bindings
from cupola.bindings import _extras, _names
from cupola.bindings._former import accepting_former_calls
from cupola.bindings._functions import make_function
from cupola.bindings._tables import Table, cufile_version, history, split_param, version_text
from cupola.bindings._types import Types

# Classes are made once, whichever thread asks first.
_making = threading.RLock()


@cache
def view_of(api: str, release: int | None) -> View:
    return View(api, release)


def _nearest_first(tables: dict[int, Table], version: int) -> list[Table]:
    """The table for `version`, then the later ones, then the earlier ones."""
    releases = [release for release in tables if release >= 11080]
    earlier = [release for release in releases if release <= version][::-1] if version else releases[::-1]
    return [tables[release] for release in earlier[:1] + [r for r in releases if r not in earlier] + earlier[1:]]


def _release_of_types(api: str) -> int:
    """The installed release of a library whose structs change. 0 for the rest, whose types only ever grow."""
    if api != "cufile":
        return _bindings.runtime_version() if api == "runtime" else 0
    installed = _bindings.cufile_version()
    return max((r for r in history(api) if cufile_version(r) <= installed), default=min(history(api)) * bool(installed))


class View:
    """With no `release`, every name of every release is there, and means what it does in the installed one."""

    def __init__(self, api: str, release: int | None) -> None:
        self.api, self.release = api, release
        self._history = history(api)
        if release is not None:
            self._tables = [self._history[release]]
            # No headers can be had from before 11.8, so its types stand in.
            self.types = Types(api, [self._history[max(release, 11080)]], release)
        else:
            self._tables = _nearest_first(self._history, _release_of_types(api))
            self.types = Types(api, self._tables)
        self._made: dict[tuple[str, bool], Any] = {}

    @cached_property
    def _short_names(self) -> dict[str, str]:
        tables = self._tables[::-1] if self.api == "cufile" else self._tables[:1]
        return {short: name for table in tables for short, name in _names.short_names(self.api, table).items()}

    @cached_property
    def _extra_names(self) -> list[str]:
        """A NumPy type is there only if its struct is."""
        lacking = {name for name, struct in _names.DTYPES.items() if not self.types.find(struct)[0]}
        return [name for name in _names.extra_names(self.api) if name not in lacking]

    def names(self) -> list[str]:
        table = self._tables[0] if self.release is None else self._history[max(self.release, 11080)]
        names = {name for section, entries in table.items() if section != "functions" for name in entries}
        names |= {*self._tables[0]["functions"], *self._short_names, *self._extra_names}
        return sorted(names)

    def get(self, name: str, module: str, *, checked: bool) -> Any:
        with _making:
            if (name, checked) not in self._made:
                self._made[name, checked] = self._make(name, module or f"cupola.bindings.{self.api}", checked)
            return self._made[name, checked]

    def _make(self, name: str, module: str, checked: bool) -> Any:
        if name in self._extra_names:
            return _extras.get(self, name, checked)
        if name == "CUDA_VERSION":
            return self.release or min(_bindings.driver_version() or max(self._history), max(self._history))
        c_name = self._short_names.get(name, name)
        if entry := self._function(c_name):
            function = make_function(self, c_name, entry, name, module, raises=checked or c_name != name)
            return function if self.release else accepting_former_calls(self, c_name, entry, function)
        if self.types.find(c_name)[0]:
            return self.types.get(c_name)
        if members := _names.macro_enum(self.api, name, self._tables[0].get("constants", {})):
            return self.get(name, module, checked=False) if checked else self.types.enumeration(name, members)
        raise AttributeError(f"module {module!r} has no attribute {name!r}{self._where_it_is(c_name)}")

    def _function(self, name: str) -> dict[str, Any] | None:
        entries = [table["functions"][name] for table in self._tables if name in table["functions"]]
        if not entries:
            # A program may also spell out the symbol that the headers map a name to: cuMemAlloc_v2.
            plain = re.sub(r"_v\d+$", "", name)
            entries = [table["functions"].get(plain, {}) for table in self._tables]
            return next((entry for entry in entries if entry.get("symbol") == name), None)
        if self.api == "driver" and len({entry["version"] for entry in entries}) > 1:
            tables = _nearest_first(self._history, _bindings.driver_version())
            return next(table["functions"][name] for table in tables if name in table["functions"])
        return entries[0]

    def _where_it_is(self, name: str) -> str:
        releases = [r for r, table in self._history.items() if any(name in entries for entries in table.values())]
        if not releases or self.release is None:
            return ""
        if releases[0] > self.release:
            return f": it came with CUDA {version_text(releases[0])}"
        return f": it was last in CUDA {version_text(max(r for r in releases if r < self.release))}"

    def address_of(self, name: str, entry: dict[str, Any]) -> int:
        symbol = entry.get("symbol", name)
        wanted = re.sub(r"_v\d+$", "", symbol) if self.api == "driver" else symbol
        if self.api == "runtime":
            self._check_runtime_release(name, entry)
        try:
            address = _bindings.find_function(self.api, wanted, entry.get("version", 0))
        except ImportError as error:
            from cupola.bindings._failures import unavailable

            raise unavailable(self, error) from None
        if not address:
            from cupola.bindings._failures import missing_function

            raise missing_function(self, name, entry)
        return address

    def _check_runtime_release(self, name: str, entry: dict[str, Any]) -> None:
        """libcudart has the signatures and the structs of its own major release, and no way to ask for another's."""
        installed = _bindings.runtime_version()
        if not installed:
            return
        present = _nearest_first(self._history, installed)[0]["functions"].get(name)
        first = min(release for release, table in self._history.items() if name in table["functions"])
        if first > installed:
            problem = f"{name} needs CUDA {version_text(first)}"
        elif self.release and installed // 1000 != self.release // 1000 and not self._is_portable(entry, present):
            problem = f"{name} of CUDA {version_text(self.release)} needs a runtime of that major release"
        else:
            return
        from cupola.bindings._errors import VersionError

        raise VersionError(f"{problem}; this runtime is {version_text(installed)}")

    def _is_portable(self, entry: dict[str, Any], present: dict[str, Any] | None) -> bool:
        """Whether a function is the same as the `present` one, and takes no struct."""
        types = [split_param(param)[0].removeprefix("const ").rstrip("*") for param in entry["params"]]
        same = present is not None and all(entry.get(key) == present.get(key) for key in ("params", "symbol"))
        return same and not any(self.types.find(each)[0] == "structs" for each in types)
