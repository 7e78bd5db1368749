"""`cuda.jit` and its options."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from cupola.cuda import config
from cupola.cuda._warnings import warn
from cupola.cuda.dispatcher import CUDADispatcher
from cupola.errors import NumbaInvalidConfigWarning

__all__ = ["jit"]

_CARVEOUTS = {"default": -1, "maxl1": 0, "maxshared": 100}


def jit(
    func_or_sig: Any = None,
    device: bool = False,
    inline: Any = "never",
    forceinline: bool = False,
    link: Sequence[Any] = (),
    debug: bool | None = None,
    opt: bool | None = None,
    lineinfo: bool = False,
    cache: bool | None = None,
    launch_bounds: Any = None,
    lto: bool | None = None,
    shared_memory_carveout: int | str | None = None,
    fastmath: Any = False,
    max_registers: int | None = None,
    extensions: Sequence[Any] = (),
    *,
    boundscheck: bool | None = None,
    weak_scalars: bool = False,
    numpy_rules: bool = False,
    remap: bool = True,
    **others: Any,
) -> Any:
    """Makes a function a kernel, or with `device=True` a function that kernels call.

    Args:
        func_or_sig: The function; or a signature or a list of them, which are compiled at once and admit no others.
        device: Whether it is called from kernels, and may return a value.
        inline: "always" or True to inline a device function everywhere. With "never" or "auto" the optimiser decides.
        forceinline: The same as `inline="always"`.
        link: Paths or `LinkableCode` objects that define the functions of `declare_device`.
        debug: Emit debug information, and raise on division by zero.
        opt: Whether to optimise; by default, yes.
        lineinfo: Let profilers and sanitizers show Python lines.
        cache: False keeps the compiled code out of the disk cache.
        launch_bounds: The most threads in a block, or a tuple that adds the least blocks per multiprocessor and the
            most per cluster.
        lto: Whether to optimise together with the linked code.
        shared_memory_carveout: The percentage of the L1 cache to use as shared memory, or "default", "MaxL1" or
            "MaxShared".
        fastmath: Trade accuracy for speed in float32.
        max_registers: The most registers for each thread.
        extensions: Objects whose `prepare_args(ty, val, stream, retr)` sees each argument before a launch.
        boundscheck: Raise IndexError for an index out of bounds.
        weak_scalars: Give Python literals the type of the other operand, as NumPy 2 does.
        numpy_rules: Give every operation NumPy 2's result type, so that narrow integers wrap and float32 stays.
        remap: False runs every launch as it is written, and never tunes the kernel.
        **others: Numba-CUDA-MLIR's further options, such as `signature`, `chip`, `ptxas_options` and `dump_ptx`.
            `help=True` prints this text.
    """
    signatures = others.pop("signature", None)
    is_function = isinstance(getattr(func_or_sig, "py_func", func_or_sig), FunctionType)
    if func_or_sig is not None and not is_function:
        if signatures is not None:
            raise TypeError("the signature was given twice")
        signatures = func_or_sig
    options = {
        "device": device,
        "inline": _inline(inline),
        "forceinline": forceinline,
        "link": list(link or ()),
        "debug": bool(config.CUDA_DEBUGINFO_DEFAULT if debug is None else debug),
        "opt": opt,
        "lineinfo": lineinfo,
        "cache": cache,
        "launch_bounds": launch_bounds,
        "lto": lto,
        "shared_memory_carveout": _carveout(shared_memory_carveout),
        "fastmath": fastmath,
        "max_registers": max_registers,
        "extensions": list(extensions or ()),
        "boundscheck": bool(boundscheck if config.BOUNDSCHECK is None else config.BOUNDSCHECK),
        "weak_scalars": weak_scalars,
        "numpy_rules": numpy_rules,
        "remap": remap,
    }
    if others.pop("help", False):
        print(jit.__doc__)
    if others:
        from cupola.cuda import _mlir_options

        _mlir_options.add_options(options, others)
    _check(options)
    infer = isinstance(signatures, str) and signatures == "infer"
    given = [] if signatures is None or infer else _signatures(signatures, device)

    def decorate(func: Any) -> CUDADispatcher:
        func = getattr(func, "py_func", func)
        if not isinstance(func, FunctionType):
            raise TypeError(f"cuda.jit takes a Python function, not a {type(func).__name__}")
        declared = given
        if infer or (not given and options.get("annotations_as_signatures")):
            from cupola.cuda._mlir_options import annotated_signature

            declared = _signatures(annotated_signature(func, required=infer) or [], device)
        dispatcher = CUDADispatcher(func, options, declared)
        if not device:  # A device function may yet call one that is defined after it.
            _load_frontend()
            for signature in declared:
                dispatcher.compile(signature)
        return dispatcher

    return decorate(func_or_sig) if is_function else decorate


@functools.cache
def _load_frontend() -> None:
    """Kernels are defined at start-up, but often first launched when someone is waiting."""
    for module in "_binding", "_overload":
        importlib.import_module(f"cupola.cuda.{module}")


def _inline(inline: Any) -> Any:
    if isinstance(inline, bool) or inline == "auto":
        return "always" if inline is True else "never"
    if inline not in ("always", "never") and not callable(inline):
        raise ValueError(f"inline must be 'always', 'never', 'auto', a bool or a function, not {inline!r}")
    return inline


def _carveout(carveout: int | str | None) -> int:
    if isinstance(carveout, str):
        if carveout.lower() not in _CARVEOUTS:
            raise ValueError(f"Invalid carveout value {carveout!r}: it is 'default', 'MaxL1', 'MaxShared' or a number")
        return _CARVEOUTS[carveout.lower()]
    if carveout is None:
        return -1
    if not hasattr(carveout, "__index__"):
        raise TypeError(f"shared_memory_carveout must be a string or an integer, not {carveout!r}")
    if not -1 <= carveout <= 100:
        raise ValueError(f"shared_memory_carveout must be between -1 and 100, not {carveout}")
    return int(carveout)


def _check(options: dict[str, Any]) -> None:
    if options["remap"] not in (True, False):
        raise TypeError(f"remap must be True or False, not {options['remap']!r}")
    if options["debug"] and options["opt"] is not False:
        message = "debug=True with optimisation is not supported by CUDA's debuggers: add opt=False, or use lineinfo"
        warn(NumbaInvalidConfigWarning, message)
    if options["debug"] and options["lineinfo"]:
        warn(NumbaInvalidConfigWarning, "debug and lineinfo are mutually exclusive: debug already records lines")
    if any(options[name] for name in ("link", "launch_bounds", "max_registers", "lto", "fastmath")):
        from cupola.cuda import _build

        _build.check_options(**options)


def _signatures(given: Any, device: bool) -> list[Any]:
    from cupola import types

    found = []
    for each in given if isinstance(given, list) else [given]:
        argtypes, return_type = types.normalize_signature(each)
        if not device and return_type not in (None, types.none):
            raise TypeError(f"CUDA kernel must have void return type, not {return_type}")
        found.append(types.signature(return_type, *argtypes))
    return list(dict.fromkeys(found))


def compile_for(func: Any, *args: Any) -> Any:
    """Compile a kernel for the types of `args` without launching it, as its own ``compile_for`` method does."""
    return (func if hasattr(func, "py_func") else jit(func)).compile_for(*args)
