"""Compiling ahead of time. Only the functions that name the current device need one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cupola import _core, _jit, errors, types
from cupola._core import ObjectCode
from cupola.cuda import _build, _linking, config
from cupola.cuda._devices import get_current_device
from cupola.cuda._tracebacks import compiles
from cupola.cuda._warnings import warn
from cupola.cuda.cudadrv.linkable_code import CUSource

_ComputeCapability = Sequence[Any]
_LaunchBounds = int | tuple[int, ...] | None


def _current_cc() -> _ComputeCapability:
    return tuple(get_current_device().compute_capability)


class _Unit:
    """A function lowered for others to launch or call. `options` are those of `compile` and of ``cuda.jit``."""

    def __init__(self, pyfunc: Any, sig: Any, options: dict[str, Any]) -> None:
        abi, device = options.get("abi", "numba"), options.get("device", False)
        if abi not in ("numba", "c"):
            raise NotImplementedError(f"Unsupported ABI: {abi}. Choose 'numba' or 'c'")
        if abi == "c" and not device:
            raise NotImplementedError("The C ABI is not supported for kernels. Pass device=True or abi='numba'")
        if options.get("debug") and options.get("opt") in (None, True):
            message = "debug=True with optimisation on gives code that is hard to step through; pass opt=False"
            warn(errors.NumbaInvalidConfigWarning, message)

        cc = options.get("cc") or config.CUDA_DEFAULT_PTX_CC
        self.options = _build.backend_options(options, cc)
        self.options.force_inline = bool(options.get("forceinline"))
        func = getattr(pyfunc, "py_func", pyfunc)
        argtypes, return_type = types.normalize_signature(sig)
        name = (options.get("abi_info") or {}).get("abi_name") if abi == "c" else None
        convention = f"{abi}_device" if device else "numba_kernel"
        self.lowering = _build.lower_with(
            func, argtypes, options, cc, return_type=return_type, convention=convention, name=name
        )
        _build.fit_architecture(self.options, self.lowering.lowered, cc)
        self._link = options.get("link")
        self.timed = _core._Timed(_core._Kind.compile, func.__name__)

    def text(self, stage: _jit.Stage) -> str:
        with self.timed:
            return str(_jit.translate(self.lowering.lowered, self.options, stage))

    def code(self, output: str) -> str | bytes:
        if output not in ("ptx", "ltoir"):
            raise NotImplementedError(f"Unsupported output type: {output}. Choose 'ptx' or 'ltoir'")
        if output == "ltoir":
            with self.timed:
                return bytes(_jit.to_ltoir(self.lowering.lowered, self.options).code)
        if self.options.force_inline:
            raise ValueError("Can only designate forced inlining in LTO-IR: PTX has no way to ask for it")
        return self.text(_jit.Stage.ptx)

    def links(self) -> list[_linking.Link]:
        return _linking.gather(self._link, self.lowering.links)

    def compiled(self, link: _linking.Link, lto: bool = False) -> ObjectCode:
        return _linking.to_object_code(link, self.options, self.lowering.externals, lto=lto, cache=True)


def _unit(pyfunc: Any, sig: Any, **options: Any) -> _Unit:
    return _Unit(pyfunc, sig, options)


def portable_ptx(func: Any, argtypes: tuple[Any, ...], options: dict[str, Any], cc: _ComputeCapability | None) -> str:
    """A ``cuda.jit`` kernel's PTX for other launchers."""
    return _Unit(func, argtypes, options | {"cc": cc or options["cc"], "abi": "numba"}).text(_jit.Stage.ptx)


@compiles
def compile(
    pyfunc: Any,
    sig: Any,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: Any = False,
    cc: _ComputeCapability | None = None,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: dict[str, Any] | None = None,
    output: str = "ptx",
    forceinline: bool = False,
    launch_bounds: _LaunchBounds = None,
) -> tuple[Any, Any]:
    """Compile a function to PTX or LTO-IR. No GPU is needed.

    Args:
        pyfunc: The function, plain or decorated with ``cuda.jit``.
        sig: The argument types, or a whole signature, to whose return type the result is then cast.
        debug: Include debug information, and check for exceptions.
        lineinfo: Include the source line of each instruction.
        device: Make a device function. False makes a kernel.
        fastmath: Flush denormals and use approximate float32 division, square roots and functions.
        cc: The compute capability, such as ``(9, 0)`` or ``(9, 0, "a")``. The default is ``(7, 5)``.
        opt: False turns optimisation off.
        abi: ``"c"`` for ``T f(args...)``, or ``"numba"`` for ``int f(T* result, args...)`` and for kernels.
        abi_info: For the C ABI, ``{"abi_name": name}`` sets the symbol. The default is the function's name.
        output: ``"ptx"`` for text or ``"ltoir"`` for bytes.
        forceinline: Have the linker inline the function. Only for LTO-IR.
        launch_bounds: The most threads per block; or a tuple of that, the least blocks per multiprocessor and the most
            blocks per cluster.

    Returns:
        The code and the return type.
    """
    unit = _unit(**locals())
    return unit.code(output), unit.lowering.return_type


@compiles
def compile_all(
    pyfunc: Any,
    sig: Any,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: Any = False,
    cc: _ComputeCapability | None = None,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: dict[str, Any] | None = None,
    output: str = "ltoir",
    forceinline: bool = False,
    launch_bounds: _LaunchBounds = None,
) -> tuple[list[Any], Any]:
    """As `compile`, but give a list: the function's code, then all that the functions it declares need linked.

    CUDA C++ comes compiled to `output`, as ``cupola.core.ObjectCode``; other code comes as it is.
    """
    unit = _unit(**locals())
    code = unit.code(output)
    links = [unit.compiled(link, output == "ltoir") if isinstance(link, CUSource) else link for link in unit.links()]
    return [code, *links], unit.lowering.return_type


@compiles
def compile_ptx(
    pyfunc: Any,
    sig: Any,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: Any = False,
    cc: _ComputeCapability | None = None,
    opt: bool | None = None,
    abi: str = "numba",
    abi_info: dict[str, Any] | None = None,
    forceinline: bool = False,
    launch_bounds: _LaunchBounds = None,
) -> tuple[str, Any]:
    """As `compile` for PTX, but by default a kernel with the ``"numba"`` ABI."""
    return compile(**locals())


@compiles
def compile_for_current_device(
    pyfunc: Any,
    sig: Any,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: Any = False,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: dict[str, Any] | None = None,
    output: str = "ptx",
    forceinline: bool = False,
    launch_bounds: _LaunchBounds = None,
) -> tuple[Any, Any]:
    """As `compile`, for the compute capability of the current device."""
    return compile(**locals(), cc=_current_cc())


@compiles
def compile_ptx_for_current_device(
    pyfunc: Any,
    sig: Any,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: Any = False,
    opt: bool | None = None,
    abi: str = "numba",
    abi_info: dict[str, Any] | None = None,
    forceinline: bool = False,
    launch_bounds: _LaunchBounds = None,
) -> tuple[str, Any]:
    """As `compile_ptx`, for the compute capability of the current device."""
    return compile_ptx(**locals(), cc=_current_cc())


@compiles
def compile_mlir(pyfunc: Any, sig: Any, optimized: bool = False, **options: Any) -> str:
    """The MLIR of a kernel or a device function. If `optimized`, the same in the LLVM and NVVM dialects.

    Further options are those of `compile_ptx` and ``cuda.jit``.
    """
    options.setdefault("device", getattr(pyfunc, "targetoptions", {}).get("device", False))
    unit = _unit(pyfunc, sig, **options)
    return unit.text(_jit.Stage.llvm_dialect) if optimized else str(unit.lowering.lowered.mlir)


@compiles
def compile_cubin(pyfunc: Any, sig: Any, **options: Any) -> bytes:
    """Compile and link a kernel to machine code, for `cc` or else the current device.

    Further options are those of `compile_ptx` and ``cuda.jit``.
    """
    unit = _unit(pyfunc, sig, **(options | {"cc": options.get("cc") or _current_cc()}))
    links = list(map(unit.compiled, unit.links()))
    with unit.timed:
        return bytes(_jit.to_cubin(unit.lowering.lowered, links, unit.options).code)
