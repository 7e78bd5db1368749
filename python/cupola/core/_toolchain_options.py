"""The options of Program and Linker. Each is the tool's flag of that name, and None leaves it to the tool."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from cupola import _core

_Texts: TypeAlias = str | Sequence[str] | None
_Path: TypeAlias = str | os.PathLike[str]
_Numbers: TypeAlias = int | Sequence[int] | None


def _describe(options: Any) -> str:
    changed = [(each.name, value) for each in fields(options) if (value := getattr(options, each.name)) != each.default]
    return f"{type(options).__name__}({', '.join(f'{name}={value!r}' for name, value in changed)})"


def _check_sources(sources: object) -> None:
    if not isinstance(sources, Sequence):
        raise TypeError(f"extra_sources must be a sequence of pairs of name and code, got {type(sources).__name__}")
    for pair in sources:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("extra_sources must hold pairs of name and code")
        name, code = pair
        if not isinstance(name, str | bytes) or not isinstance(code, str | bytes | bytearray | memoryview):
            raise TypeError(f"extra_sources holds a {type(name).__name__} and a {type(code).__name__}, not two texts")
        if not code:
            raise ValueError(f"the module {name!r} of extra_sources is empty")


@dataclass(repr=False)
class ProgramOptions:
    """How a `Program` is compiled.

    `arch` is "sm_90" or "compute_90", and by default the current device's. A macro is "NAME", "NAME=value" or a pair
    of name and value. The CUDA headers are found without `include_path`. `extra_sources` (pairs of name and code) and
    `use_libdevice` are for NVVM IR.
    """

    name: str | None = "default_program"
    arch: str | None = None
    relocatable_device_code: bool | None = None
    extensible_whole_program: bool | None = None
    debug: bool | None = None
    lineinfo: bool | None = None
    device_code_optimize: bool | None = None
    ptxas_options: _Texts = None
    max_register_count: int | None = None
    ftz: bool | None = None
    prec_sqrt: bool | None = None
    prec_div: bool | None = None
    fma: bool | None = None
    use_fast_math: bool | None = None
    extra_device_vectorization: bool | None = None
    link_time_optimization: bool | None = None
    gen_opt_lto: bool | None = None
    define_macro: str | Sequence[str | tuple[str, str]] | None = None
    undefine_macro: _Texts = None
    include_path: _Path | Sequence[_Path] | None = None
    use_bundled_headers: bool | None = None
    pre_include: _Path | Sequence[_Path] | None = None
    no_source_include: bool | None = None
    std: str | None = None
    builtin_move_forward: bool | None = None
    builtin_initializer_list: bool | None = None
    disable_warnings: bool | None = None
    restrict: bool | None = None
    device_as_default_execution_space: bool | None = None
    device_int128: bool | None = None
    optimization_info: str | None = None
    no_display_error_number: bool | None = None
    diag_error: _Numbers = None
    diag_suppress: _Numbers = None
    diag_warn: _Numbers = None
    brief_diagnostics: bool | None = None
    time: _Path | None = None
    split_compile: int | None = None
    fdevice_syntax_only: bool | None = None
    minimal: bool | None = None
    no_cache: bool | None = None
    fdevice_time_trace: _Path | None = None
    device_float128: bool | None = None
    frandom_seed: str | None = None
    ofast_compile: str | None = None
    pch: bool | None = None
    create_pch: _Path | None = None
    use_pch: _Path | None = None
    pch_dir: _Path | None = None
    pch_verbose: bool | None = None
    pch_messages: bool | None = None
    instantiate_templates_in_pch: bool | None = None
    extra_sources: Sequence[tuple[str, str | bytes | bytearray]] | None = None
    use_libdevice: bool | None = None
    numba_debug: bool | None = None

    def __post_init__(self) -> None:
        if self.name is None:
            self.name = "default_program"
        if self.extra_sources is not None:
            _check_sources(self.extra_sources)

    def as_bytes(self, backend: str, target_type: str | None = None) -> list[bytes]:
        """The flags that `backend`, "nvrtc" or "nvvm", gets for these options."""
        return _core._program_flags(self, backend.lower(), target_type)

    __repr__ = _describe


@dataclass(repr=False)
class LinkerOptions:
    """How a `Linker` works. `arch` is by default the current device's. LTO-IR inputs turn on link-time optimisation.

    The result of an `incremental` link may lack definitions, and goes into a later one. That needs nvJitLink 13.2.
    """

    name: str | None = "<default linker>"
    arch: str | None = None
    max_register_count: int | None = None
    time: bool | None = None
    verbose: bool | None = None
    link_time_optimization: bool | None = None
    ptx: bool | None = None
    optimization_level: int | None = None
    debug: bool | None = None
    lineinfo: bool | None = None
    ftz: bool | None = None
    prec_div: bool | None = None
    prec_sqrt: bool | None = None
    fma: bool | None = None
    kernels_used: _Texts = None
    variables_used: _Texts = None
    optimize_unused_variables: bool | None = None
    ptxas_options: _Texts = None
    split_compile: int | None = None
    split_compile_extended: int | None = None
    no_cache: bool | None = None
    numba_debug: bool | None = None
    incremental: bool | None = None

    def __post_init__(self) -> None:
        if self.numba_debug is not None:
            warnings.warn("numba_debug means nothing to a linker, and is ignored", DeprecationWarning, stacklevel=3)

    def as_bytes(self, backend: str = "nvjitlink") -> list[bytes]:
        """The flags that nvJitLink gets for these options."""
        if backend.lower() != "nvjitlink":
            raise ValueError(f"as_bytes only supports the 'nvjitlink' backend, got {backend!r}")
        return _core._linker_flags(self)

    __repr__ = _describe
