"""`vectorize` and `guvectorize`: NumPy-style functions over arrays, made from functions over items."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cupola import types
from cupola.cuda._ufunc.elementwise import UFunc
from cupola.cuda._ufunc.generalized import GeneralizedUFunc

_JIT_OPTIONS = {
    "boundscheck",
    "cache",
    "debug",
    "fastmath",
    "lineinfo",
    "max_registers",
    "numpy_rules",
    "opt",
    "weak_scalars",
}


def vectorize(ftylist_or_function: Any = (), target: str = "cuda", **options: Any) -> Any:
    """Makes a function of scalars into one of arrays, which broadcasts as NumPy's ufuncs do and runs on the device.

    Args:
        ftylist_or_function: One signature or a list of them, such as "float32(float32, float32)". With none, the
            function is compiled for the dtypes that it is called with.
        target: Only "cuda".
        options: `fastmath` and the other options of `cuda.jit` that affect the generated code.
    """
    if callable(ftylist_or_function) and not isinstance(ftylist_or_function, types.Type):
        return vectorize((), target, **options)(ftylist_or_function)
    if unknown := _unknown_options(target, options):
        raise KeyError(f"Unrecognized options of vectorize: {unknown}")
    return lambda function: UFunc(function, _listed(ftylist_or_function), _jit_options(options))


def guvectorize(
    ftylist: Any, signature: str, target: str = "cuda", **options: Any
) -> Callable[[Callable[..., None]], GeneralizedUFunc]:
    """Makes a function of small arrays into one that loops over leading axes, as NumPy's generalized ufuncs do.

    The function stores its results into its last parameters. A result without axes is an array of one item.

    Args:
        ftylist: One signature or a list of them, such as "void(float32[:], float32[:])".
        signature: The axes of each input and output, such as "(m,n),(n)->(m)".
        target: Only "cuda".
        options: As for `vectorize`; and `writable_args`, the names or positions of inputs that linked code or PTX
            changes. Any other store into an input is seen, and reaches the caller's array too.
    """
    writable = tuple(options.pop("writable_args", None) or ())
    if unknown := _unknown_options(target, options):
        raise TypeError(f"The following target options are not supported: {unknown}")
    return lambda function: GeneralizedUFunc(function, _listed(ftylist), signature, _jit_options(options), writable)


def _unknown_options(target: str, options: dict[str, Any]) -> str:
    if target != "cuda":
        raise ValueError(f"the only target is 'cuda', not {target!r}; Numba's own decorators compile for the CPU")
    if not options.get("nopython", True):
        raise TypeError("nopython flag must be True")
    return ", ".join(sorted(options.keys() - _JIT_OPTIONS - {"identity", "nopython"}))


def _jit_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in _JIT_OPTIONS}


def _listed(signatures: Any) -> list[Any]:
    several = isinstance(signatures, (list, tuple)) and all(map(types.is_signature, signatures))
    return list(signatures) if several else [signatures]
