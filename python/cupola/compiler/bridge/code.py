"""The LLVM function for one operation."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir

from cupola import _jit, errors, types
from cupola._compiler import Type as Native
from cupola.compiler import _lowering
from cupola.compiler._functions import python_function
from cupola.compiler._numba_registries import Generated
from cupola.compiler._types import to_native
from cupola.compiler.bridge import models
from cupola.compiler.bridge.values import Values, part_types
from cupola.types._numba import from_numba

_STATUS, _BYTE = ir.IntType(32), ir.IntType(8)
_UNNAMED = "cupola_extension_unnamed"
_LOCAL = ("internal", "private")
_RUNTIME_PREFIXES = ("NRT_", "numba_", "Py", "_Py")


def _result_type(parts: Sequence[ir.Type]) -> ir.Type:
    return ir.LiteralStructType(parts) if len(parts) > 1 else parts[0] if parts else ir.VoidType()


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]


class Code:
    """Takes the parts of the arguments, and gives a status and the parts of the result.

    To an extension this is the context's `active_code_library`.
    """

    def __init__(self, context: Any, parameters: Sequence[Native], result: Native, capability: int) -> None:
        self._context, self._parameters, self._result, self._capability = context, list(parameters), result, capability
        taken = [part for each in parameters for part in part_types(each)]
        self._given = _result_type([_STATUS, *part_types(result)])
        self._function = ir.Function(ir.Module(), ir.FunctionType(self._given, taken), _UNNAMED)
        self._callees: list[str] = []
        self._exceptions: list[BaseException] = []
        self._links: list[Any] = []
        self._lowerings: list[Any] = []

    def generate(self, of: Sequence[Any], body: Callable[[ir.IRBuilder, list[ir.Value]], list[ir.Value]]) -> Generated:
        """`body` gets the arguments as values of the types `of`, and gives the parts of the result."""
        builder = ir.IRBuilder(self._function.append_basic_block("entry"))
        with self._context.push_code_library(self):
            values, parts = Values(self._context, builder), iter(self._function.args)
            arguments = [values.join(*each, parts) for each in zip(self._parameters, of, strict=True)]
            result = body(builder, arguments)
        if not builder.block.is_terminated:
            self.leave(builder, _STATUS(0), result)
        return self._finish()

    def leave(self, builder: ir.IRBuilder, status: ir.Value, parts: Sequence[ir.Value] = ()) -> None:
        """Status n stands for the nth exception."""
        if builder.function is not self._function:
            raise errors.LoweringError("it raises an exception in an LLVM function of its own")
        whole = status
        if self._result.parts:
            whole = ir.Constant(self._given, None)
            for position, part in enumerate([status, *parts]):
                whole = builder.insert_value(whole, part, position)
        builder.ret(whole)

    def add_exception(self, exception: BaseException) -> ir.Value:
        """Gives its status."""
        self._exceptions.append(exception)
        return _STATUS(len(self._exceptions))

    def add_linking_file(self, link: Any) -> None:
        """What `cuda.jit` takes as `link`."""
        self._links.append(link)

    def add_linking_library(self, library: Any) -> None:
        raise errors.LoweringError("it links code that Numba has compiled")

    def add_ir_module(self, module: ir.Module) -> None:
        """More LLVM code, whose functions the operation calls."""
        self._callees.append(str(module))

    def call_python(self, builder: ir.IRBuilder, function: Any, signature: Any, args: Sequence[ir.Value]) -> ir.Value:
        """Compiles `function` as a device function, and calls it."""
        taken, given = [from_numba(each) for each in signature.args], from_numba(signature.return_type)
        cc, code = divmod(self._capability, 10), python_function(function).__code__
        declared = taken
        if code.co_flags & inspect.CO_VARARGS:  # The members of a tuple are passed one by one.
            declared = [*taken[: code.co_argcount], types.BaseTuple.from_types(taken[code.co_argcount :])]
        lowering = _lowering.lower(function, declared, return_type=given, convention="c_device", name=_UNNAMED, cc=cc)
        options = _jit.BackendOptions()
        options.arch = _jit.nearest_architecture(f"sm_{self._capability}")
        text = _jit.translate(lowering.lowered, options, _jit.Stage.llvm_ir)
        symbol = f"cupola_callee_{_digest(text)}"
        if symbol not in builder.module.globals:
            self._callees.append(text.replace(f"@{_UNNAMED}(", f"@{symbol}("))
            self._lowerings.append(lowering)

        values, result = Values(self._context, builder), to_native(given)
        triples = zip(map(to_native, taken), signature.args, args, strict=True)
        passed = [part for each in triples for part in values.split(*each, for_call=True)]
        passed = [builder.zext(part, _BYTE) if part.type == ir.IntType(1) else part for part in passed]
        wanted = part_types(result)
        returned = _result_type([_BYTE if part == ir.IntType(1) else part for part in wanted])
        callee = builder.module.globals.get(symbol) or ir.Function(
            builder.module, ir.FunctionType(returned, [part.type for part in passed]), symbol
        )
        whole = builder.call(callee, passed)
        parts = [builder.extract_value(whole, at) for at in range(len(wanted))] if len(wanted) > 1 else [whole]
        narrowed = (builder.trunc(*each) for each in zip(parts, wanted, strict=False))
        return values.join(result, models.as_numba(signature.return_type), narrowed)

    def _finish(self) -> Generated:
        module = self._function.module
        for function in module.functions:
            if function.is_declaration and function.name.startswith(_RUNTIME_PREFIXES):
                raise errors.LoweringError(f"it needs Numba's runtime, for {function.name}()")
        for each in module.global_values:
            if isinstance(each, ir.GlobalVariable) and not each.global_constant and each.linkage in _LOCAL:
                raise errors.LoweringError(f"its variable {each.name} is {each.linkage}, so calls could not share it")
        text = str(module)
        try:
            binding.parse_assembly(text, binding.create_context()).verify()
        except RuntimeError as error:
            raise errors.LoweringError(f"its LLVM code is not valid: {error}") from None
        symbol = f"cupola_extension_{_digest(text, *self._callees)}"
        modules = [text.replace(f'@"{_UNNAMED}"(', f"@{symbol}("), *self._callees]
        signature = self._parameters, self._result
        return Generated(signature, symbol, modules, self._exceptions, self._links, self._lowerings)
