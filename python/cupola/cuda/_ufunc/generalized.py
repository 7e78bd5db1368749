"""What `guvectorize` makes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cupola import cuda, types
from cupola._pickling import versioned
from cupola.compiler import lower
from cupola.cuda._ufunc import loops, operands
from cupola.cuda.kernels._support import device_function
from cupola.errors import TypingError

Shape = tuple[int, ...]


class _Layout:
    """The named trailing axes of each input and output, from a text such as "(m,n),(n)->(m)"."""

    def __init__(self, text: str) -> None:
        operand = r"\((?:\w+(?:,\w+)*,?)?\)"
        side = rf"{operand}(?:,{operand})*"
        match = re.fullmatch(rf"({side})->({side})", "".join(text.split()))
        if match is None:
            raise ValueError(f"{text!r} is not a layout such as '(m,n),(n)->(m)'")
        self.text = text
        self.inputs, self.outputs = (
            [tuple(re.findall(r"\w+", axes)) for axes in re.findall(operand, half)] for half in match.groups()
        )
        known = {name for axes in self.inputs for name in axes}
        if unknown := {name for axes in self.outputs for name in axes if not name.isdecimal()} - known:
            raise NameError(f"undefined output symbols in {text!r}: {', '.join(sorted(unknown))}")

    def resolve(self, shapes: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
        """The shape to loop over, and the shape of each output, for inputs of these shapes."""
        extents = {name: int(name) for axes in self.inputs + self.outputs for name in axes if name.isdecimal()}
        leading = []
        for position, (shape, axes) in enumerate(zip(shapes, self.inputs, strict=True)):
            rank = len(shape) - len(axes)
            if rank < 0:
                raise ValueError(f"argument {position} has shape {shape}, too few axes for {self.text!r}")
            leading.append(shape[:rank])
            for name, extent in zip(axes, shape[rank:], strict=True):
                if extents.setdefault(name, extent) != extent:
                    raise ValueError(f"argument {position} has {name}={extent}, which mismatches {extents[name]}")
        loop = np.broadcast_shapes(*leading)
        return loop, [(*loop, *(extents[name] for name in axes)) for axes in self.outputs]


class _Version:
    """The function for one signature."""

    def __init__(self, function: Callable[..., None], signature: Any, layout: _Layout, options: dict[str, Any]) -> None:
        parameters, result = types.normalize_signature(signature)
        if result not in (None, types.none):
            raise TypeError(
                f"guvectorized functions cannot return values, but {signature} specifies {result} return type"
            )
        self.signature = types.signature(types.none, *parameters)
        operand_axes = layout.inputs + layout.outputs
        if len(parameters) != len(operand_axes):
            raise TypeError(f"{layout.text!r} has {len(operand_axes)} operands, but {signature} has {len(parameters)}")
        self.ranks = [getattr(parameter, "ndim", 0) for parameter in parameters]
        for position, (rank, axes) in enumerate(zip(self.ranks, operand_axes, strict=True)):
            scalar_input = position < len(layout.inputs) and rank == 0
            if rank != max(len(axes), 0 if scalar_input else 1):
                raise TypeError(f"parameter {position} is {parameters[position]}, which does not fit {layout.text!r}")
        self.dtypes = [types.as_dtype(each.dtype if isinstance(each, types.Array) else each) for each in parameters]
        # The strides of a slice are not known until the call.
        general = [each.copy(layout="A") if isinstance(each, types.Array) else each for each in parameters]
        self._function = cuda.jit(types.none(*general), device=True, **options)(function)
        self._inputs = range(len(layout.inputs))
        self.loop = loops.Loop(self._function, False, options)

    def _compiles(self, readonly: Sequence[int]) -> bool:
        (signature,) = self._function.declared_signatures
        given = [
            each.copy(readonly=True) if i in readonly and self.ranks[i] else each
            for i, each in enumerate(signature.args)
        ]
        rules = {name: self._function.targetoptions.get(name, False) for name in ("weak_scalars", "numpy_rules")}
        try:
            lower(self._function.py_func, given, convention="c_device", frozen=self._function._frozen, **rules)
        except TypingError:
            return False
        return True

    @functools.cached_property
    def written_inputs(self) -> set[int]:
        """The inputs that the function stores into."""
        if self._compiles(self._inputs) or not self._compiles(()):
            return set()
        return {position for position in self._inputs if not self._compiles([position])}


class GeneralizedUFunc:
    """A function of small arrays that applies to stacks of them."""

    __name__: str

    def __init__(
        self,
        function: Callable[..., None],
        signatures: Sequence[Any],
        layout: str,
        options: dict[str, Any],
        writable: Sequence[int | str] = (),
    ) -> None:
        self._function = getattr(function, "py_func", function)
        functools.update_wrapper(self, self._function, updated=())
        self._layout = _Layout(layout)
        self._options = options
        self._versions = [_Version(self._function, each, self._layout, options) for each in signatures]
        self._signatures = [version.signature for version in self._versions]
        self.signature = layout
        self.nin, self.nout = len(self._layout.inputs), len(self._layout.outputs)
        names = self._function.__code__.co_varnames[: self.nin]
        if unknown := [each for each in writable if each not in (*names, *range(self.nin))]:
            raise ValueError(f"writable_args names {unknown}, but the inputs of {self.__name__} are {names}")
        self._writable = [names.index(each) if isinstance(each, str) else each for each in writable]

    def __repr__(self) -> str:
        return f"<cuda gufunc {self.__name__!r} {self.signature}>"

    def __reduce__(self) -> tuple[Any, ...]:
        function = device_function(self._function)
        return versioned(GeneralizedUFunc, function, self._signatures, self.signature, self._options, self._writable)

    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        """Applies the function along the leading axes of the inputs, which are broadcast against each other.

        The outputs may follow the inputs or be given as `out`. Those left out are made on the device if any
        argument is there, and else on the host.

        Returns:
            The output, or a tuple of them.
        """
        given = self._given_outputs(args, out)
        inputs = [operands.as_operand(argument) for argument in args[: self.nin]]
        found = operands.select([version.dtypes[: self.nin] for version in self._versions], inputs)
        if found is None:
            raise operands.no_match(self.__name__, self._signatures, inputs)
        version = self._versions[found]
        written = version.written_inputs.union(self._writable)
        for position in written:
            if not operands.on_device(inputs[position]) and not inputs[position].flags.writeable:
                raise ValueError(
                    f"{self.__name__} stores into argument {position}, one of its writable_args, which is read-only"
                )
        shape, output_shapes = self._layout.resolve([operand.shape for operand in inputs])
        wanted = zip(given, output_shapes, version.dtypes[self.nin :], strict=True)
        outputs = [None if each is None else operands.as_output(each, own, dtype) for each, own, dtype in wanted]

        arguments = [
            cuda.device_array(output_shapes[position - self.nin], dtype, stream=stream)
            if operand is None
            else _staged(operand, dtype, version.ranks[position], stream)
            for position, (operand, dtype) in enumerate(zip(inputs + outputs, version.dtypes, strict=True))
        ]
        targets: list[Any] = [each for each in outputs if operands.on_device(each)]
        for position, each in enumerate(arguments[: self.nin]):
            if position not in written and any(operands.overlaps(each, target) for target in targets):
                arguments[position] = loops.converted(each, each.dtype, stream)
        described = zip(arguments, version.ranks, self._layout.inputs + self._layout.outputs, strict=True)
        views = [each[..., None] if rank > len(axes) else each for each, rank, axes in described]
        version.loop.run(shape, views, version.ranks, stream)

        for position in written:
            _copy_back(arguments[position], inputs[position], stream)
        stay = any(map(operands.on_device, inputs + outputs))
        results = []
        for original, output, result in zip(given, outputs, arguments[self.nin :], strict=True):
            if output is None:
                results.append(result if stay else operands.to_new_host(result, stream))
                continue
            _copy_back(result, output, stream)
            results.append(operands.as_operand(original))
        return results[0] if self.nout == 1 else tuple(results)

    def _given_outputs(self, args: tuple[Any, ...], out: Any) -> list[Any]:
        """One entry for each output: the caller's array, or None."""
        if len(args) not in (self.nin, self.nin + self.nout):
            inputs, everything, got = map(_count_arguments, (self.nin, self.nin + self.nout, len(args)))
            raise TypeError(f"This gufunc accepts {inputs} (its inputs) or {everything} (with its outputs). Got {got}.")
        if out is None:
            return list(args[self.nin :]) or [None] * self.nout
        if len(args) > self.nin:
            raise ValueError("cannot specify argument 'out' as both positional and keyword")
        given = list(out) if isinstance(out, (tuple, list)) else [out]
        if len(given) != self.nout:
            raise ValueError(f"{self.__name__} has {self.nout} outputs, but out holds {len(given)}")
        return given


def _count_arguments(count: int) -> str:
    return f"{count} positional argument{'' if count == 1 else 's'}"


def _copy_back(staged: Any, operand: operands.Operand, stream: Any) -> None:
    if staged is operand or not operands.on_device(staged):
        return
    if operands.on_device(operand):
        loops.assign(operand, staged, stream)
    else:
        operands.to_host(staged, operand, stream)


def _staged(operand: operands.Operand, dtype: np.dtype, rank: int, stream: Any) -> Any:
    """An operand as the kernel takes it, for a parameter of this dtype and rank."""
    if operands.is_scalar(operand) and rank == 0:
        return operands.to_scalar(operand, dtype)
    array = operands.to_device(operand, dtype, stream)
    return array if array.dtype == dtype else loops.converted(array, dtype, stream)
