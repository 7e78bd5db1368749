"""From a Python function, its argument types and the jit options to code that can be loaded."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cupola import _core, _jit
from cupola.compiler import lower
from cupola.compiler._lowering import are_breakpoints_off
from cupola.cuda import _linking
from cupola.cuda._warnings import warn
from cupola.errors import NumbaDebugInfoWarning

Options = Mapping[str, Any]


def _count(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if not 1 <= value <= most:
        raise ValueError(f"{name} must be from 1 to {most}, not {value}")
    return operator.index(value)


def _launch_bounds(bounds: Any) -> list[int]:
    given = [] if bounds is None else list(bounds) if isinstance(bounds, tuple | list) else [bounds]
    limits = (("threads per block", 1024), ("blocks per multiprocessor", 1024), ("blocks per cluster", 1024))
    if len(given) > len(limits):
        raise ValueError(f"Got {len(given)} launch bounds: {bounds}. They are {', '.join(name for name, _ in limits)}")
    counts = [_count(f"launch_bounds: {name}", value, most) for value, (name, most) in zip(given, limits, strict=False)]
    return counts + [0] * (len(limits) - len(counts))


def _architecture(cc: Sequence[Any]) -> str:
    """``(9, 0)`` is sm_90, and ``(9, 0, "a")`` is sm_90a."""
    if not isinstance(cc, tuple | list) or len(cc) not in (2, 3) or not all(isinstance(part, int) for part in cc[:2]):
        raise TypeError(f"cc must be like (9, 0) or (9, 0, 'a'), not {cc!r}")
    return "sm_" + "".join(map(str, cc))


def backend_options(options: Options, cc: Sequence[Any]) -> _jit.BackendOptions:
    """The jit options that concern the backend, checked."""
    result = _jit.BackendOptions()
    gpu = _architecture(cc)
    result.arch = _jit.nearest_architecture(gpu)
    result.gpu = gpu if gpu != result.arch else ""
    result.optimize = (options.get("opt") is None or bool(options["opt"])) and options.get("opt_level") != 0
    result.fastmath = bool(options.get("fastmath"))
    if options.get("debug") or options.get("lineinfo"):
        result.debug = _jit.DebugLevel.full if options.get("debug") else _jit.DebugLevel.lines
    result.launch_bounds = _launch_bounds(options.get("launch_bounds"))
    if options.get("max_registers"):
        result.max_registers = _count("max_registers", options["max_registers"], 255)
    result.least_ptx_version = options.get("ptx_version", 0)
    result.ptxas_options = options.get("ptxas_options", [])
    return result


def _remap(options: Options) -> _jit.Remap:
    setting = os.environ.get("CUPOLA_REMAP", "")
    mode = _jit.Remap.__members__.get(setting.strip().lower() or "auto")
    if mode is None:
        raise ValueError(f"CUPOLA_REMAP must be auto, off or always, not {setting!r}")
    return mode if options.get("remap", True) else _jit.Remap.off


def fit_architecture(options: _jit.BackendOptions, lowered: Any, cc: Sequence[Any]) -> None:
    """Target that very GPU, as "sm_90a" does, if the code has instructions that later ones lack."""
    if lowered.needs_own_architecture and len(cc) == 2 and tuple(cc) >= (9, 0):
        options.arch += "a"


def check_options(**options: Any) -> None:
    """Raise for a jit option that no function could be compiled with."""
    backend_options(options, (9, 0))
    _linking.as_list(options.get("link"))


def cache_path() -> str | None:
    """The folder of the disk cache, or None if there is none."""
    return _jit.cache_folder() or None


def lower_with(func: Any, argtypes: Sequence[Any], options: Options, cc: Sequence[Any], **how: Any) -> Any:
    """Run the frontend under the jit options."""
    symbol = how.get("name")
    if symbol is not None and not (
        isinstance(symbol, str) and re.fullmatch(r"([A-Za-z]|[_$][\w$])[\w$]*", symbol, re.ASCII)
    ):
        raise ValueError(f"{symbol!r} cannot be the name of a symbol: use letters, digits and underscores")
    how |= {
        name: bool(options.get(name)) for name in ("debug", "lineinfo", "boundscheck", "weak_scalars", "numpy_rules")
    }
    with _core._Timed(_core._Kind.typing, getattr(func, "__name__", "")):
        if frontend := options.get("frontend"):  # That of tile kernels.
            return frontend(func, tuple(argtypes), name=symbol, cc=tuple(cc[:2]))
        return lower(
            func,
            tuple(argtypes),
            fastmath=options.get("fastmath") or False,
            cc=tuple(cc[:2]),
            frozen=options.get("frozen"),
            **how,
        )


def _is_under_cuda_gdb() -> bool:
    with contextlib.suppress(OSError):
        tracer = re.search(rb"^TracerPid:\s*([1-9]\d*)", Path("/proc/self/status").read_bytes(), re.MULTILINE)
        return tracer is not None and Path(f"/proc/{int(tracer[1])}/comm").read_bytes().startswith(b"cuda-gdb")
    return False


def _lower_for_device(lower_as: Callable[..., Any], traced: bool) -> Any:
    """On a GPU with no debugger, the instruction for a breakpoint would ruin the context."""
    on_gpu = _jit.runs_machine_code()
    lowering = lower_as(breakpoints="ignored" if on_gpu else "prompt", traced=traced)
    if not on_gpu or not lowering.has_breakpoint or are_breakpoints_off():
        return lowering
    if _is_under_cuda_gdb():
        return lower_as(breakpoints="trap")
    warn(NumbaDebugInfoWarning, "breakpoint() in a kernel does nothing on a GPU: use CUPOLA_DEVICE=cpu, or cuda-gdb")
    return lowering


class Build(_jit.Build):
    """One function with one signature, typed and lowered to MLIR. Its versions are compiled as launches need them.

    What describes compiled code is about the version compiled last, or else one for a typical launch.
    """

    def __init__(
        self,
        func: Any,
        argtypes: Sequence[Any],
        options: Options,
        cc: Sequence[Any] = (9, 0),
        return_type: Any = None,
        device: bool = False,
        runs_on: Sequence[int] = (0, 0),
    ) -> None:
        self._device = device
        self._options = backend_options(options, cc)
        quote_lines = not device and self._options.debug == _jit.DebugLevel.none and _jit.wants_line_info()
        self.has_lines = quote_lines or self._options.debug != _jit.DebugLevel.none
        symbol = options.get("symbol")
        lower_as = functools.partial(
            lower_with,
            func,
            argtypes,
            {**options, "lineinfo": True} if quote_lines else options,
            cc,
            return_type=return_type,
            convention=f"{options.get('abi', 'numba')}_device" if device else "launch",
            name=func.__name__ if symbol is True else symbol or None,
        )
        self.lowering = lower_as() if device else _lower_for_device(lower_as, bool(options.get("traced")))
        lowered = self.lowering.lowered
        fit_architecture(self._options, lowered, cc)
        # A GPU runs the PTX of an older generation, and not its machine code.
        if cc[0] < runs_on[0] and self._options.arch[-1].isdigit() and _jit.runs_machine_code():
            self._options.gpu = _architecture(runs_on)

        self._links = _linking.gather(options.get("link"), self.lowering.links)
        lto = options.get("lto")
        if lto is None:
            lto = not options.get("debug") and any(map(_linking.is_ltoir, self._links))
        # Link-time optimisation would drop the calls of a trace, and a replay's arrays lie elsewhere.
        is_plain = self.lowering.trace is None
        if not is_plain and any(map(_linking.is_ltoir, self._links)):
            raise NotImplementedError("a kernel that links LTO-IR cannot stop at a prompt: link the source or its PTX")
        lto = lto and is_plain
        cache = options.get("cache") in (None, True)
        code = [
            _linking.to_object_code(link, self._options, self.lowering.externals, lto=bool(lto), cache=cache)
            for link in self._links
        ]
        self._ltoir = [unit for unit in code if _linking.is_ltoir(unit)] if lto else []
        specialize = is_plain and os.environ.get("CUPOLA_SPECIALIZE") != "0"
        super().__init__(
            lowered,
            self._options,
            code,
            cache,
            specialize,
            bool(self._ltoir),
            quote_lines,
            _remap(options),
            func.__name__,
        )

    @property
    def cache_misses(self) -> int:
        return int(self.version_count - self.cache_hits)

    def prepare(self) -> None:
        """Compile now, for a typical launch. A device function is compiled with its callers."""
        if not self._device:
            self.object_code()

    def _text(self, stage: _jit.Stage) -> str:
        return str(_jit.translate(self.lowering.lowered, self._options, stage) if self._device else self.text(stage))

    def mlir(self, optimized: bool = False) -> str:
        """The frontend's MLIR or, if `optimized`, the same in the LLVM and NVVM dialects."""
        lowered = self.lowering.lowered
        return str(_jit.translate(lowered, self._options, _jit.Stage.llvm_dialect) if optimized else lowered.mlir)

    def llvm(self) -> str:
        return self._text(_jit.Stage.llvm_ir)

    def ptx(self) -> str:
        return self._text(_jit.Stage.ptx)

    def lto_ptx(self) -> str:
        """The PTX after link-time optimisation, which is that of `ptx` if there is none."""
        if not self._ltoir:
            return self.ptx()
        from cupola.core import Linker, LinkerOptions

        own = _jit.to_ltoir(self.lowering.lowered, self._options)
        linker = Linker(own, *self._ltoir, options=LinkerOptions(arch=self._options.arch, ptx=True))
        return str(linker.link("ptx").code.decode())

    def sass(self, graph: bool = False) -> str:
        from cupola.cuda._disassemble import disassemble

        return disassemble(self.cubin().code, graph=graph)

    def spills(self) -> tuple[int, int]:
        """The bytes of registers stored to local memory, and loaded from it."""
        resources = self.resources()
        return resources.spill_stores, resources.spill_loads

    def set_up(self) -> Callable[[], None] | None:
        """Run the setup callbacks of the linked code in the current context. Returns what runs those for teardown."""
        setups = [call for link in self._links if (call := getattr(link, "setup_callback", None))]
        teardowns = [call for link in self._links if (call := getattr(link, "teardown_callback", None))]
        if not setups and not teardowns:
            return None
        code = self.object_code()
        for setup in setups:
            setup(code)

        def tear_down() -> None:
            while teardowns:
                teardowns.pop()(code)

        return tear_down if teardowns else None
