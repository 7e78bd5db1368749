"""Runs a kernel as Cupola compiles it and as Numba-CUDA does. The latter's PTX needs no GPU to be made."""

from __future__ import annotations

import ast
import cmath
import hashlib
import os
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from cupola import core, cuda

from judges.verdict import Verdict, define, run_both

vars(np).setdefault("row_stack", lambda arrays: np.vstack(arrays))  # NumPy 2.5 dropped what Numba-CUDA looks for.

import numba.cuda  # noqa: E402

# To compile a device function, Numba-CUDA asks the driver for a compute capability. There may be only ours.
numba.cuda.dispatcher.get_current_device = cuda.get_current_device


class Program(NamedTuple):
    """The source of `kernel`, and its arguments: numbers, and arrays with one axis that it only indexes.

    Attributes:
        loose: The arguments whose last bits are free, since they come from products that either compiler may fuse.
    """

    source: str
    arguments: dict[str, Any]
    threads: int
    loose: tuple[str, ...] = ()

    def __str__(self) -> str:
        kinds = (f"{name}: {value.dtype if value.ndim else repr(value)}" for name, value in self.arguments.items())
        return f"# {', '.join(kinds)}\n{self.source}"


def _on_device(program: Program) -> list[Any]:
    return [cuda.to_device(value) if value.ndim else value for value in program.arguments.values()]


def _on_host(program: Program, values: list[Any]) -> dict[str, Any]:
    return {name: value.copy_to_host() for name, value in zip(program.arguments, values, strict=True) if value.ndim}


def run_with_cupola(program: Program) -> dict[str, Any]:
    """The arrays after the launch."""
    values = _on_device(program)
    cuda.jit(define(program.source, cuda=cuda, cmath=cmath)["kernel"], cache=False)[1, program.threads](*values)
    return _on_host(program, values)


def _kinds(program: Program) -> list[tuple[str, int]]:
    return [(value.dtype.name.replace("bool", "boolean"), value.ndim) for value in program.arguments.values()]


def _for_numba(program: Program) -> tuple[Any, tuple[Any, ...]]:
    """The kernel and its argument types. It takes its arrays as pointers, which compile in half the time."""
    types = numba.cuda.types
    signature = (
        types.CPointer(getattr(types, name)) if rank else getattr(types, name) for name, rank in _kinds(program)
    )
    return define(program.source, cuda=numba.cuda, cmath=cmath)["kernel"], tuple(signature)


def _numba_ptx(program: Program, optimise: bool) -> str:
    capability = tuple(core.Device().compute_capability)
    key = hashlib.sha256(repr((program.source, _kinds(program), capability, optimise)).encode()).hexdigest()
    kept = Path(folder, key) if (folder := os.environ.get("JUDGES_KEEP")) else None
    if kept and kept.exists():
        return kept.read_text()
    with warnings.catch_warnings(action="ignore"):
        ptx, _ = numba.cuda.compile_ptx(*_for_numba(program), cc=capability, opt=optimise)
    if kept:
        kept.write_text(ptx)
    return ptx


def run_with_numba(program: Program, optimise: bool = True) -> dict[str, Any]:
    """The same from Numba-CUDA's code. Without `optimise`, neither it nor NVIDIA's assembler optimises."""
    ptx, values = _numba_ptx(program, optimise), _on_device(program)
    (name,) = re.findall(r"\.entry\s+(\w+)", ptx)
    with mock.patch.dict(os.environ, CUPOLA_CPU_CHECKS="off"):  # It is not on trial, and checks take time.
        code = core.ObjectCode.from_ptx(ptx.encode())
        if not optimise:
            code = core.Linker(code, options={"arch": f"sm_{core.Device().arch}", "ptxas_options": ["-O0"]}).link(
                "cubin"
            )
        loaded = code.get_kernel(name)
        core.launch(core.Device().default_stream, core.LaunchConfig(grid=1, block=program.threads), loaded, *values)
        return _on_host(program, values)


def _differs(ours: Any, theirs: Any, loose: bool) -> Any:
    if ours.dtype.kind not in "fc":
        return ours != theirs
    with np.errstate(all="ignore"):
        if loose:
            return np.isfinite(theirs) & ~(abs(ours - theirs) <= 2e-5 * (1 + abs(theirs)))
        return (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))


def difference(program: Program, ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """The first item in which two runs differ, or nothing."""
    for name in ours:
        for index in np.flatnonzero(_differs(ours[name], theirs[name], name in program.loose)):
            thread = index % program.threads
            given = {key: value[thread] for key, value in program.arguments.items() if value.size == program.threads}
            return f"{name}[{index}] is {ours[name][index]!r}, not {theirs[name][index]!r}; thread {thread} had {given}"
    return ""


class _HideConditions(ast.NodeTransformer):
    """Makes every condition seem to depend on the thread."""

    @staticmethod
    def _hidden(test: ast.expr) -> ast.expr:
        return ast.parse(f"bool({ast.unparse(test)}) != (cuda.threadIdx.x < 0)", mode="eval").body

    def generic_visit(self, node: ast.AST) -> ast.AST:
        node = super().generic_visit(node)
        if isinstance(node, ast.If | ast.IfExp | ast.While):
            node.test = self._hidden(node.test)
        if isinstance(node, ast.BoolOp) and len(node.values) == 2:
            branches = node.values if isinstance(node.op, ast.Or) else node.values[::-1]
            return ast.IfExp(self._hidden(node.values[0]), *branches)
        return node


class _WrapBytes(ast.NodeTransformer):
    """Adds a zero to each cast to 8 bits, and casts again."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if (cast := ast.unparse(node.func)) not in ("np.int8", "np.uint8"):
            return node
        return ast.parse(f"{cast}({ast.unparse(node)} + cuda.threadIdx.y)", mode="eval").body


def _rewritten(program: Program, transformer: ast.NodeTransformer) -> Program:
    return program._replace(source=ast.unparse(transformer.visit(ast.parse(program.source))))


def _keeps_an_integer_in_a_float(program: Program) -> bool:
    """Whether Numba-CUDA types an operation as an integer, and the temporary that takes only its result as a float."""
    kernel, signature = _for_numba(program)
    with warnings.catch_warnings(action="ignore"):
        compiled = numba.cuda.compiler.compile_cuda(kernel, None, signature, cc=tuple(core.Device().compute_capability))
    typed, types = compiled.type_annotation, numba.cuda.types
    statements = (each for block in typed.blocks.values() for each in block.body if type(each).__name__ == "Assign")
    return any(
        isinstance(typed.calltypes[each.value].return_type, types.Integer)
        and isinstance(typed.typemap[each.target.name], types.Float)
        for each in statements
        if each.target.is_temp and typed.calltypes.get(each.value) is not None
    )


def judge(program: Program) -> Verdict:
    if isinstance(results := run_both(program, run_with_numba, run_with_cupola), Verdict):
        return results
    theirs, ours = results
    if not (found := difference(program, ours, theirs)):
        return Verdict("agreed")
    # The optimisers take signed arithmetic never to overflow. Where it does, they contradict the plain code.
    if difference(program, run_with_numba(program, optimise=False), theirs):
        return Verdict("undecided", found)
    # It leaves a float that it casts to 8 bits in 16, so a large one can be stored as 0 and yet be true.
    if not difference(program, ours, run_with_numba(_rewritten(program, _WrapBytes()))):
        return Verdict("undecided", found)
    # Its inference never narrows: what was unsigned before the types settled, and is signed after, becomes a float.
    if _keeps_an_integer_in_a_float(program):
        return Verdict("undecided", found)
    # The side of a branch that is never taken widens no type, and Cupola sees more such branches than Numba-CUDA.
    hidden = _rewritten(program, _HideConditions())
    return Verdict("mismatch" if difference(program, run_with_cupola(hidden), theirs) else "undecided", found)
