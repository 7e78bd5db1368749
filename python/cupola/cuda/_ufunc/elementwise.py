"""What `vectorize` makes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cupola import cuda, types
from cupola._pickling import versioned
from cupola.compiler import freeze, lower
from cupola.cuda._ufunc import loops, operands
from cupola.cuda.cudadrv.devicearray import DeviceNDArray
from cupola.cuda.kernels._support import device_function
from cupola.cuda.kernels.reduction import Reduce


class _Version:
    """The function for one signature."""

    def __init__(self, function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> None:
        arguments, result = types.normalize_signature(signature)
        if result is None:
            rules = {name: options.get(name, False) for name in ("weak_scalars", "numpy_rules")}
            result = lower(function, arguments, convention="numba_device", **rules).return_type
        self.signature = types.signature(result, *arguments)
        if result is types.none or any(isinstance(each, types.Array) for each in (result, *arguments)):
            raise TypeError(f"vectorize needs a function from scalars to a scalar, not {self.signature}")
        self.inputs = [types.as_dtype(argument) for argument in arguments]
        self.output = types.as_dtype(result)
        self.function = cuda.jit(self.signature, device=True, **options)(function)
        self.loop = loops.Loop(self.function, returns=True, options=options)

    @functools.cached_property
    def reduce(self) -> Reduce:
        return Reduce(self.function)


class UFunc:
    """A function of scalars that applies to whole arrays. Kernels can call it on scalars."""

    __name__: str

    def __init__(self, function: Callable[..., Any], signatures: Sequence[Any], options: dict[str, Any]) -> None:
        self.py_func = getattr(function, "py_func", function)
        functools.update_wrapper(self, self.py_func, updated=())
        self.targetoptions = options
        self._versions = [_Version(self.py_func, signature, options) for signature in signatures]
        self.declared_signatures = [version.signature for version in self._versions]
        self._frozen = freeze(self.py_func, self.declared_signatures, options) if signatures else None
        self.nin = len(self._versions[0].inputs) if signatures else self.py_func.__code__.co_argcount
        self.nout = 1
        self._by_kinds: dict[tuple[Any, ...], tuple[Any, np.dtype]] = {}

    def __repr__(self) -> str:
        return f"<cuda ufunc {self.__name__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(UFunc, device_function(self.py_func), self.declared_signatures, self.targetoptions)

    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        """Applies the function to each set of items of the arguments, which are broadcast against each other.

        Returns:
            `out` if it is given, as a device array if it is another library's.
            Otherwise a device array if any argument is one, and else a NumPy array, or a scalar for scalars alone.
        """
        if len(args) == self.nin + 1 and out is None:
            args, out = args[:-1], args[-1]
        if type(out) is tuple and len(out) == 1:
            (out,) = out
        if (alike := self._call_on_alike(args, out, stream)) is not None:
            return alike
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__} takes {self.nin} inputs, but {len(args)} were given")
        inputs = [operands.as_operand(argument) for argument in args]
        if not isinstance(out, (np.ndarray, DeviceNDArray)) and cuda.is_cuda_array(out):
            out = cuda.as_cuda_array(out)
        version = self._select(inputs)
        shapes = {operand.shape for operand in inputs} | ({out.shape} if hasattr(out, "shape") else set())
        shape = tuple(shapes.pop()) if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        output = None if out is None else operands.as_output(out, shape, version.output)
        direct = operands.on_device(output)
        result: Any = output if direct else cuda.device_array(shape, version.output, stream=stream)

        arguments = []
        for operand, dtype in zip(inputs, version.inputs, strict=True):
            if operands.is_scalar(operand):
                operand = operands.to_scalar(operand, dtype)
            elif not operands.on_device(operand):
                operand = operands.to_device(operand, dtype, stream)
            elif direct and operands.conflicts(operand, result):
                operand = loops.converted(operand, dtype, stream)
            arguments.append(operand)
        version.loop.run(shape, [*arguments, result], [0] * (self.nin + 1), stream)

        if out is None:
            return result if any(map(operands.on_device, inputs)) else operands.to_new_host(result, stream)
        if not direct:
            operands.to_host(result, output, stream)
        return out

    def _call_on_alike(self, args: tuple[Any, ...], out: Any, stream: Any) -> DeviceNDArray | None:
        """The short way, for device arrays of one shape and for floats. None if the call has to go the long way."""
        shape, kinds = None, []
        for each in args:
            if type(each) is DeviceNDArray and (shape is None or shape == each.shape) and each.is_c_contiguous():
                shape = each.shape
                kinds.append(each.dtype)
            elif type(each) is float:
                kinds.append(None)
            else:
                return None
        if shape is None or len(args) != self.nin:
            return None
        if (found := self._by_kinds.get(key := tuple(kinds))) is None:
            version = self._select([operands.as_operand(each) for each in args])
            found = self._by_kinds[key] = version.loop.flat_kernel([kind is not None for kind in kinds]), version.output
        kernel, dtype = found
        if out is None:
            out = cuda.device_array(shape, dtype, stream=stream)
        elif not operands.takes_items_in_step(out, shape, dtype, args):
            return None
        loops.launch(kernel, out.size, stream, *args, out)
        return out

    def reduce(self, arg: Any, stream: Any = 0) -> Any:
        """Reduces a one-dimensional array to a NumPy scalar. The function must be associative and commutative."""
        if self.nin != 2:
            raise TypeError(f"only a function of two inputs can reduce, and {self.__name__} takes {self.nin}")
        values = operands.as_operand(arg)
        version = self._select([values, values])
        values = operands.to_device(values, version.output, stream)
        if values.dtype != version.output:
            values = loops.converted(values, version.output, stream)
        return version.reduce(values, init=None, stream=stream)

    def _select(self, inputs: Sequence[operands.Operand]) -> _Version:
        candidates = [version.inputs for version in self._versions]
        dtypes = [operand.dtype for operand in inputs]
        if dtypes in candidates:
            return self._versions[candidates.index(dtypes)]
        if self.declared_signatures:
            if (found := operands.select(candidates, inputs)) is None:
                raise operands.no_match(self.__name__, self.declared_signatures, inputs)
            return self._versions[found]
        version = _Version(self.py_func, tuple(dtypes), self.targetoptions)
        self._versions.append(version)
        return version
