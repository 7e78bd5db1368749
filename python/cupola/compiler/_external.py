"""Device functions that are defined in other code."""

from __future__ import annotations

from typing import Any

from cupola import types


class ExternFunction:
    """A device function that linked code defines. `cuda.declare_device` makes one."""

    def __init__(
        self, name: str, sig: Any, link: Any = None, use_cooperative: bool = False, abi: str = "numba"
    ) -> None:
        if abi not in ("numba", "c"):
            raise NotImplementedError(f"Unsupported ABI: {abi}; it is 'numba' or 'c'")
        if not isinstance(name, str) or not name.isascii() or not name.replace("$", "_").isidentifier():
            raise ValueError(f"{name!r} is not the name of a device function")
        parameters, result = types.normalize_signature(sig)
        if result is None:
            raise TypeError(f"Return type must be provided for the device function {name}, as in 'float32(int32)'")
        self.name = self.__name__ = name
        self.sig = types.signature(result, *parameters)
        self.link = () if link is None else tuple(link) if isinstance(link, list | tuple | set) else (link,)
        self.use_cooperative, self.abi = bool(use_cooperative), abi

    def __repr__(self) -> str:
        return f"<device function {self.name}{self.sig}>"

    def __call__(self, *args: Any) -> Any:
        raise NotImplementedError(f"{self.name} can be called only in a kernel or a device function")


def declare_device(
    name: str, sig: Any, link: Any = None, use_cooperative: bool = False, abi: str = "numba"
) -> ExternFunction:
    """Declare a device function that CUDA C++, PTX or other linked code defines.

    Args:
        name: Its symbol. In C++, declare it `extern "C" __device__`.
        sig: Its signature, with the result type.
        link: A path or a `LinkableCode`, or several, to link into every kernel that calls it.
        use_cooperative: Whether it synchronises the grid, so that its kernels need a cooperative launch.
        abi: "numba" for `int f(T* result, args...)`, which returns 0, or "c" for `T f(args...)`.
    """
    return ExternFunction(name, sig, link, use_cooperative, abi)
