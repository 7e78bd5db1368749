"""Numba-CUDA-MLIR's further options of `cuda.jit`, put into our terms."""

from __future__ import annotations

import re
import shlex
from types import FunctionType
from typing import Any

# For each option, the stages that it prints.
_DUMPS = {
    "dump": ("types", "mlir"),
    "dump_numba_ir": ("types",),
    "dump_mlir": ("mlir",),
    "print_before_all": ("mlir",),
    "print_after_all": ("passes",),
    "dump_llvmir": ("llvm",),
    "dump_ptx": ("asm",),
    "dump_cubin": ("sass",),
}
# These are about parts that only the peers have.
_WITHOUT_EFFECT = """
    _dbg_optnone _nrt dump_ast dump_ast_after_all experimental_ast_transforms no_cpython_wrapper nogil nopython
""".split()


def add_options(options: dict[str, Any], others: dict[str, Any]) -> None:
    """Adds to `options` what `others` ask for."""
    for name, value in others.items():
        if name in ("argtypes", "restype", "bind"):
            raise TypeError(f"cuda.jit no longer takes {name}: give a signature as its first argument")
        if name in _DUMPS:
            options["dump"] = (*options.get("dump", ()), *(_DUMPS[name] if value else ()))
        elif name in _TRANSLATIONS:
            ours, translate = _TRANSLATIONS[name]
            if value is not None:
                options[ours] = translate(value)
        elif name not in _WITHOUT_EFFECT:
            raise ValueError(f"cuda.jit has no option {name!r}")


def annotated_signature(func: FunctionType, required: bool) -> Any:
    """The signature that a function's annotations spell. If they spell none: None, or TypeError if `required`."""
    import inspect

    from cupola import types

    annotations = inspect.get_annotations(func, eval_str=True)
    found = []
    for name in inspect.signature(func).parameters:
        try:
            found.append(types.as_type(annotations[name]))
        except (KeyError, TypeError):
            if required:
                raise TypeError(f"the parameter {name} of {func.__name__} is not annotated with a type") from None
            return None
    return types.signature(types.as_type(annotations["return"]) if "return" in annotations else None, *found)


def _capability(given: Any) -> tuple[Any, ...]:
    """Takes (9, 0), "9.0", "sm_90" or "sm_90a"."""
    if not isinstance(given, str):
        return tuple(given)
    digits = "".join(filter(str.isdigit, given))
    if len(digits) < 2:
        raise ValueError(f"{given!r} is not a compute capability such as 'sm_90'")
    return int(digits[:-1]), int(digits[-1]), *(given[-1] if given[-1].isalpha() else "")


def _ptx_version(features: Any) -> int:
    found = re.fullmatch(r"(?:\+ptx(\d\d))?", features) if isinstance(features, str) else None
    if found is None:
        raise ValueError(f"features must name a PTX version, as '+ptx80' does, not {features!r}")
    return int(found[1] or 0)


def _words(given: Any) -> list[str]:
    if isinstance(given, str):
        return shlex.split(given)
    if not isinstance(given, list | tuple) or not all(isinstance(word, str) for word in given):
        raise TypeError(f"ptxas_options must be a string or a list of strings, not {given!r}")
    return list(given)


def _optimises(level: Any) -> bool:
    if not hasattr(level, "__index__"):
        raise TypeError(f"opt_level must be an integer, not {level!r}")
    return bool(level > 0)


def _abi(given: Any) -> str:
    if given not in ("numba", "c"):
        raise ValueError(f"abi must be 'numba' or 'c', not {given!r}")
    return str(given)


_TRANSLATIONS: dict[str, tuple[str, Any]] = {
    "abi": ("abi", _abi),
    "abi_info": ("symbol", lambda info: dict(info).get("abi_name")),
    "annotations_as_signatures": ("annotations_as_signatures", bool),
    "capi": ("symbol", lambda name: name),
    "cc": ("cc", _capability),
    "chip": ("cc", _capability),
    "fast_math": ("fastmath", bool),
    "features": ("ptx_version", _ptx_version),
    "opt_level": ("opt", _optimises),
    "profile_jit": ("profile", lambda where: where),
    "ptxas_options": ("ptxas_options", _words),
}
