"""Program and Linker."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cupola import _core, _handles
from cupola._core import ObjectCode
from cupola._pickling import versioned
from cupola.core._options import coerce
from cupola.core._toolchain_options import LinkerOptions, ProgramOptions
from cupola.core.typing import CompilerBackendType, ObjectCodeFormatType, PCHStatusType, SourceCodeType

if TYPE_CHECKING:
    from cupola.core._program_cache import ProgramCacheResource


def _typed_handle(backend: CompilerBackendType, address: int) -> Any:
    if backend == CompilerBackendType.NVRTC:
        return _handles.nvrtcProgram(address)
    return _handles.CUlinkState(address) if backend == CompilerBackendType.DRIVER else address


def _lowered(name: Any) -> Any:
    return str(name).lower()


class Program:
    """Source code in CUDA C++ ("c++"), PTX ("ptx") or NVVM IR ("nvvm"), and the options to compile it with.

    Bytes may be as an editor saved them: UTF-8, UTF-16 or Latin-1, with a byte-order mark and any line ends.
    """

    def __init__(
        self, code: str | bytes | bytearray, code_type: SourceCodeType | str, options: ProgramOptions | None = None
    ) -> None:
        self._code = bytes(code) if isinstance(code, bytearray) else code
        self._code_type = _lowered(code_type)
        if self._code_type not in set(SourceCodeType):
            from cupola.core._errors import SourceTypeError

            raise SourceTypeError(f"Unsupported code_type={code_type!r}: use one of 'c++', 'ptx', 'nvvm'")
        self._options = copy.copy(coerce(ProgramOptions, options))
        self._native = _core._Program(code, self._code_type, self._options, ())

    def compile(
        self,
        target_type: ObjectCodeFormatType | str,
        name_expressions: Sequence[str] | None = (),
        logs: Any = None,
        *,
        cache: ProgramCacheResource | None = None,
        options: Sequence[str] = (),
    ) -> ObjectCode:
        """Compile to "cubin", "ptx" or "ltoir". Other threads run meanwhile.

        Args:
            target_type: The format of the result.
            name_expressions: Template instances, such as "axpy<float>", for `ObjectCode.get_kernel`.
            logs: An object whose `write` gets the compiler's warnings.
            cache: Where to look first, and to store the result. `make_program_cache_key` says what cannot be cached.
            options: Further flags for NVRTC, as they are.

        Raises:
            CompileError: With the compiler's log.
        """
        _ = self.backend  # Raises for a closed program.
        target_type = _lowered(target_type)
        if cache is not None:
            if name_expressions or options:
                raise ValueError("cache= cannot be combined with name_expressions or options: a cache holds code alone")
            return self._compile_cached(target_type, logs, cache)
        native = _core._Program(self._code, self._code_type, self._options, tuple(options)) if options else self._native
        with self._timed():
            code = native.compile(
                target_type, name_expressions if isinstance(name_expressions, str) else tuple(name_expressions or ())
            )
        if logs is not None and native.log:
            logs.write(native.log)
        return code

    def _timed(self) -> Any:
        return _core._Timed(_core._Kind.compile, self._options.name or "a program")

    def _compile_cached(self, target_type: str, logs: Any, cache: ProgramCacheResource) -> ObjectCode:
        from cupola.core._program_cache import make_program_cache_key

        key = make_program_cache_key(
            code=self._code, code_type=self._code_type, options=self._options, target_type=target_type
        )
        with self._timed() as timed:
            if stored := cache.get(key):
                found = _object_code(target_type, stored, self._options.name or "", {})
                if found._is_intact():
                    timed.note_cache_hit()
                    return found
            code = self.compile(target_type, logs=logs)
        cache[key] = code
        return code

    def close(self) -> None:
        """Release the compiler's state. What was compiled stays valid."""
        self._native.close()

    @property
    def is_closed(self) -> bool:
        """Whether `close` has been called."""
        return self._native.is_closed

    @property
    def backend(self) -> CompilerBackendType:
        """The library that compiles this code."""
        return CompilerBackendType(self._native.backend)

    @property
    def handle(self) -> Any:
        """That library's handle, as of the last compilation."""
        return _typed_handle(self.backend, self._native.handle)

    @property
    def pch_status(self) -> PCHStatusType | None:
        """What became of the precompiled header, if the last compilation was asked for one."""
        status = self._native.pch_status
        return PCHStatusType(status) if status else None

    def __repr__(self) -> str:
        name = "" if self._options.name == ProgramOptions.name else f" {self._options.name!r}"
        return "<Program closed>" if self.is_closed else f"<Program{name} backend='{self.backend}'>"


class Linker:
    """Links `object_codes` into one, with nvJitLink or, where that is not installed, the driver."""

    def __init__(self, *object_codes: ObjectCode, options: LinkerOptions | None = None) -> None:
        with _core._Timed(_core._Kind.compile, "adding to a linker"):
            self._native = _core._Linker(object_codes, coerce(LinkerOptions, options))
        self._last_logs = ("", "")

    def link(self, target_type: ObjectCodeFormatType | str) -> ObjectCode:
        """Link to "cubin" or, from LTO-IR, to "ptx" or "ltoir". The last needs nvJitLink 13.3.

        Raises:
            CompileError: With the linker's log.
        """
        with _core._Timed(_core._Kind.compile, "linking"):
            return self._native.link(_lowered(target_type))

    def get_error_log(self) -> str:
        """The errors so far."""
        return self._last_logs[0] if self.is_closed else self._native.error_log

    def get_info_log(self) -> str:
        """What `verbose` and `time` print."""
        return self._last_logs[1] if self.is_closed else self._native.info_log

    def close(self) -> None:
        """Release the linker's state. What was linked stays valid, and so do the logs."""
        self._last_logs = (self.get_error_log(), self.get_info_log())
        self._native.close()

    @property
    def is_closed(self) -> bool:
        """Whether `close` has been called."""
        return self._native.is_closed

    @classmethod
    def which_backend(cls) -> CompilerBackendType:
        """The library that links."""
        return CompilerBackendType(_core._Linker.backend())

    @property
    def backend(self) -> CompilerBackendType:
        """The same as `which_backend()`."""
        return self.which_backend()

    @property
    def handle(self) -> Any:
        """That library's handle."""
        return _typed_handle(self.backend, self._native.handle)

    def __repr__(self) -> str:
        return "<Linker closed>" if self.is_closed else f"<Linker backend='{self.backend}'>"


def _object_code(code_type: str, code: bytes, name: str, symbols: dict[str, bytes]) -> ObjectCode:
    """Stored pickles name this function."""
    found: ObjectCode = getattr(ObjectCode, f"from_{code_type}")(code, name=name, symbol_mapping=symbols)
    return found


def reduce_object_code(code: ObjectCode) -> tuple[Any, ...]:
    return versioned(_object_code, code.code_type, bytes(code), code.name, code.symbol_mapping)
