"""What the frontend needs to know about a Python function."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from cupola import types
from cupola.compiler import _bytecode
from cupola.compiler._instructions import Instruction
from cupola.compiler._nested import Nested
from cupola.compiler._types import to_native

_HAS_VARARGS, HAS_VARKEYWORDS = 0x4, 0x8


class Options(NamedTuple):
    """The options that change what the frontend emits."""

    fastmath: bool = False
    debug: bool = False
    lineinfo: bool = False
    boundscheck: bool = False
    weak_scalars: bool = False
    numpy_rules: bool = False


class NumbaKernel(NamedTuple):
    """The function of scalars inside one of Numba's ufuncs or C callbacks."""

    py_func: FunctionType
    declared_signatures: list[Any]

    @staticmethod
    def of(value: Any) -> NumbaKernel | None:
        """The one inside `value`, if there is one."""
        kind = type(value).__name__ if type(value).__module__.startswith("numba.") else ""
        if kind == "DUFunc":
            compiled = value._dispatcher.overloads.values() if value._frozen else ()
            return NumbaKernel(value._dispatcher.py_func, [each.signature for each in compiled])
        return NumbaKernel(value._pyfunc, [value._sig]) if kind == "CFunc" else None


def python_function(callable_: Any) -> FunctionType:
    """The plain function behind a jitted one."""
    found = getattr(callable_, "py_func", callable_)
    if not isinstance(found, FunctionType):
        raise TypeError(f"only a function written in Python can be compiled, not {callable_!r}")
    return found


def native_signature(signature: Any) -> tuple[list[Any], Any]:
    """The compiler's parameter types and result type, which may be None, for anything that spells a signature."""
    parameters, result = types.normalize_signature(signature)
    return [to_native(each) for each in parameters], None if result is None else to_native(result)


class FunctionSource:
    """The attributes are those of `compiler::Function`. `remember` is how its host keeps an answer."""

    def __init__(self, callable_: Any, remember: Callable[[Any, Any, Callable[[], Any]], Any]) -> None:
        self._remember = remember
        function = None if isinstance(callable_, Nested) else python_function(callable_)
        source: Nested = callable_ if function is None else Nested(function.__code__, function.__globals__)
        code, self._namespace, passed_globals = source
        self._callable, self._function = callable_, function
        self.name, self.line = code.co_name, code.co_firstlineno
        self.file = code.co_filename.encode(errors="replace").decode()
        self.positional, self.variadic = code.co_argcount, bool(code.co_flags & _HAS_VARARGS)
        self.parameters = self._parameters(code)
        self.generator = code.co_name == "<genexpr>"
        self.one_to_one = self.generator and _bytecode.is_one_to_one(code)
        further = _bytecode.FOLD if self.generator else passed_globals
        self.captures = len(code.co_freevars) + len(further) if function is None else 0
        self.variables = [*_bytecode.variables_of(code), *further]
        self.library = bool(self._namespace.get("_KERNEL_LIBRARY"))
        given: Mapping[str, Any] = getattr(callable_, "targetoptions", None) or getattr(function, "_jit_options", {})
        self.options = Options(*(bool(given.get(name)) for name in Options._fields))
        self.always_inline = given.get("inline") in (True, "always") or bool(given.get("forceinline"))
        self.expanded = function is None or given.get("inline") not in (None, False, "never")
        self.declared = [native_signature(each) for each in self._signatures()]
        nested: dict[CodeType, Nested] = {}
        names = _bytecode.Names(
            self._lookup,
            lambda inner: nested.setdefault(inner, Nested(inner, self._namespace)),
            function is None,
            further,
        )
        self.code = self._read(code, names)

    def _read(self, code: CodeType, names: _bytecode.Names) -> list[Instruction]:
        if code.co_flags & HAS_VARKEYWORDS:
            raise TypeError(f"{code.co_name}() takes **keywords, which is not supported in kernels")
        return _bytecode.Reader(code, names).read()

    def _signatures(self) -> list[Any]:
        if getattr(self._callable, "_can_compile", True) is False:  # One of Numba's, declared with signatures.
            return list(getattr(self._callable, "nopython_signatures", ()))
        return list(getattr(self._callable, "declared_signatures", None) or ())

    def _parameters(self, code: CodeType) -> list[tuple[Any, ...]]:
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + self.variadic]
        defaults = dict(getattr(self._function, "__kwdefaults__", None) or {})
        last_first = reversed(getattr(self._function, "__defaults__", None) or ())
        defaults.update(zip(reversed(names[: code.co_argcount]), last_first, strict=False))
        return [(name, defaults[name]) if name in defaults else (name,) for name in names]

    def _present_value(self, name: str, captured: bool) -> tuple[Any, ...]:
        if not captured:
            return next(((names[name],) for names in (self._namespace, vars(builtins)) if name in names), ())
        assert self._function is not None and self._function.__closure__ is not None
        try:
            return (self._function.__closure__[self._function.__code__.co_freevars.index(name)].cell_contents,)
        except ValueError:
            return ()

    def _lookup(self, name: str, captured: bool) -> tuple[Any, ...]:
        holder = self._function if captured else self._namespace
        if found := self._remember(("name", id(holder), name), holder, lambda: self._present_value(name, captured)):
            return found
        # A function with a signature is read by its decorator, before its own name is bound.
        return (Itself(self._callable),) if name == self.name and self._function is not None else ()


class Itself(NamedTuple):
    """The function being compiled, as a callee of its own."""

    callable_: Any
