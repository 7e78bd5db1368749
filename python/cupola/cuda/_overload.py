"""A kernel compiled for one tuple of argument types."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from cupola import _cuda, _jit, errors, types
from cupola.cuda._build import Build, lower_with
from cupola.cuda._report import Report  # Pickles of 0.1.0 look for it here.
from cupola.cuda.cudadrv.devices import get_context

# Values of CUfunction_attribute.
_MAX_THREADS, _SHARED_BYTES, _CONSTANT_BYTES, _LOCAL_BYTES, _REGISTERS = range(5)

SAVED_VARIABLE = "CUPOLA_CPU_SAVED_MIB"


def _saved_bytes() -> int:
    """How much of its arguments a kernel may copy on the CPU device, over all its launches, for `post_mortem`."""
    text = os.environ.get(SAVED_VARIABLE) or "4"
    if not text.isdecimal():
        raise ValueError(f"{SAVED_VARIABLE} must be a whole number, not {text!r}")
    return min(int(text) << 20, 1 << 62)


def _at_stop(stop: Any, error: BaseException | None = None) -> Any:
    from cupola.cuda._debugger.stepping import at_stop

    return at_stop(stop, error)


class FunctionAttributes(NamedTuple):
    """The registers, the bytes of each kind of memory, and the largest block."""

    regs: int
    shared: int
    local: int
    const: int
    maxthreads: int


class Function(NamedTuple):
    """A loaded version of a kernel, for the driver's questions about it. Launch the kernel itself, and not this."""

    handle: Any
    name: str
    overload: Overload
    attrs: FunctionAttributes


class CodeLibrary:
    """The code of an overload, as Numba-CUDA hands it out."""

    def __init__(self, overload: Overload) -> None:
        self._overload = overload

    @property
    def referenced_objects(self) -> dict[int, Any]:
        """The device arrays whose addresses the code holds, and which it keeps alive, by their `id`."""
        return {id(each): each for each in self._overload._build.lowering.keep_alive}

    def get_asm_str(self, cc: Any = None) -> str:
        """PTX for other launchers, such as CuPy's, which pass arrays in Numba-CUDA's layout."""
        from cupola.cuda._compile import portable_ptx

        func, options = self._overload._source
        return portable_ptx(func, self._overload.argument_types, options, cc)

    def get_cufunc(self) -> Function:
        """The function in the current context, which its occupancy queries take."""
        from cupola.bindings.driver import CUfunction

        overload = self._overload
        handle = CUfunction(overload._function())
        asked = _REGISTERS, _SHARED_BYTES, _LOCAL_BYTES, _CONSTANT_BYTES, _MAX_THREADS
        return Function(handle, overload.entry_name, overload, FunctionAttributes(*map(overload._attribute, asked)))


class Overload(_cuda.Overload):
    """One entry of `kernel.overloads`. Its figures are those of the version that was compiled last.

    Attributes:
        argument_types: One type for each parameter.
        signature: Those types, and the result's.
    """

    def __init__(self, func: Any, argtypes: tuple[Any, ...], options: dict[str, Any], **target: Any) -> None:
        self._build = Build(func, argtypes, options, **target)
        lowering = self._build.lowering
        only_implied_checks = not (options.get("debug") or lowering.has_wanted_checks)
        super().__init__(self._build, func.__name__, options.get("shared_memory_carveout", -1), only_implied_checks)
        self._name = func.__name__
        self._source = func, options | {"cc": target["cc"]}
        self._dispatcher: Callable[[], Any] | None = None
        self._stages_to_dump = options.get("dump", ())
        self._versions_dumped = 0
        self._contexts: set[int] = set()
        self._session: Any = None  # Of the launch that has stopped last.
        self._ending: BaseException | None = None  # What has ended it at the prompt.
        self.argument_types = argtypes
        self.signature = types.signature(lowering.return_type, *argtypes)

    @property
    def entry_name(self) -> str:
        """The symbol in the compiled code."""
        return self._build.lowering.lowered.symbol

    @property
    def library(self) -> CodeLibrary:
        """Its PTX and its loaded function."""
        return CodeLibrary(self)

    _codelibrary = library

    @property
    def regs_per_thread(self) -> int:
        """The registers that each thread uses."""
        return self._attribute(_REGISTERS)

    @property
    def const_mem_size(self) -> int:
        """The bytes of constant memory."""
        return self._attribute(_CONSTANT_BYTES)

    @property
    def shared_mem_per_block(self) -> int:
        """The bytes of the shared arrays of fixed shape."""
        return self._attribute(_SHARED_BYTES) + self._build.lowering.lowered.moved_shared_bytes

    @property
    def local_mem_per_thread(self) -> int:
        """The bytes of local memory that each thread uses."""
        return self._attribute(_LOCAL_BYTES)

    @property
    def max_threads_per_block(self) -> int:
        """The largest block that can be launched."""
        return self._attribute(_MAX_THREADS)

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        """The most blocks of this size that can run at once, and so the largest grid that can synchronise."""
        threads = math.prod(blockdim) if isinstance(blockdim, (tuple, list)) else blockdim
        return self._active_blocks(threads, dynsmemsize) * get_context().device.MULTIPROCESSOR_COUNT

    def inspect_types(self, file: Any = None) -> None:
        """Prints the source with the type of each variable."""
        print(self._build.lowering.annotated, file=file)

    def inspect_mlir(self) -> str:
        """The MLIR that the frontend made."""
        return self._build.mlir()

    def inspect_mlir_optimized(self) -> str:
        """The MLIR from which LLVM IR is made."""
        return self._build.mlir(optimized=True)

    def inspect_passes(self, after: str | None = None) -> str:
        """The IR after each pass of the compiler, or only after the one with this name."""
        return str(self._build.text_after(after or ""))

    def inspect_llvm(self) -> str:
        """The optimised LLVM IR."""
        return self._build.llvm()

    def inspect_asm(self, cc: Any = None) -> str:
        """The PTX."""
        return self._build.ptx()

    def inspect_lto_ptx(self, cc: Any = None) -> str:
        """The PTX after link-time optimisation, which is the kernel's own where there was none."""
        return self._build.lto_ptx()

    def inspect_sass(self) -> str:
        """The machine code, as nvdisasm shows it."""
        return self._build.sass()

    def inspect_sass_cfg(self) -> str:
        """The control flow of the machine code, in the DOT language."""
        return self._build.sass(graph=True)

    def inspect_tuned(self, form: str = "ptx") -> str:
        """The version that launches like the last one take: as "ptx", as "sass", or after the pass of this name."""
        if form == "sass":
            from cupola.cuda._disassemble import disassemble

            return disassemble(self._tuned_cubin().code)
        return str(self._tuned_ptx() if form == "ptx" else self._tuned_after(form))

    def _lowered_with_lines(self) -> Any:
        if not self._build.has_lines:
            func, options = self._source
            # What the function reads may have changed since it was compiled. Its findings then have no lines.
            with contextlib.suppress(errors.TypingError):
                return lower_with(func, self.argument_types, options | {"lineinfo": True}, options["cc"]).lowered
        return self._build.lowering.lowered

    def _describe_tuning(self, lowered: Any) -> dict[str, Any]:
        """The fields of a report on tuning, and on the accesses that it may cure."""
        from cupola.cuda._findings import find_accesses

        refusal, is_settled, mapping, remapped, lines, seconds = self._tuning()
        remedy = mapping if remapped else None
        if refusal:
            lines = [refusal]
        elif not remapped:
            obstacle, file, line, candidates = self._survey(lowered)
            if candidates and not obstacle and not is_settled:
                remedy = candidates[0]
            if obstacle:
                lines.append(f"{os.fsdecode(file)}:{line}: {obstacle}" if line else obstacle)
            else:
                lines.append("it is fastest as it is written" if is_settled else "it has not been tuned yet")
        if mapping is not None and not remapped:
            lines.append("it is compiled for the sizes of its launches")
        if mapping is not None and seconds:
            lines.append("a launch took {:.3g} ms, and now takes {:.3g} ms".format(*(1e3 * time for time in seconds)))
        accesses = find_accesses(self, lowered, remedy, "remapped" if remapped else "expected")
        return {"remapped": remapped, "tuning": tuple(lines), **accesses}

    def report(self, block: int | None = None, sharedmem: int = 0) -> Report:
        """Registers, occupancy for a block size, the lines that cost time, and the tuning."""
        from cupola.cuda._findings import find_storage

        block = block or min(256, self.max_threads_per_block)
        blocks = self._active_blocks(block, sharedmem)
        device = get_context().device
        threads = -(-block // device.WARP_SIZE) * device.WARP_SIZE
        stored, loaded = self._build.spills()
        lowered = self._lowered_with_lines()
        is_tuned = self._tuning()[2] is not None
        return Report(
            name=self._name,
            signature=self.argument_types,
            registers=self.regs_per_thread,
            spill_store_bytes=stored,
            spill_load_bytes=loaded,
            local_bytes=self.local_mem_per_thread,
            shared_bytes=self.shared_mem_per_block,
            max_threads_per_block=self.max_threads_per_block,
            block=block,
            blocks_per_multiprocessor=blocks,
            occupancy=blocks * threads / device.MAX_THREADS_PER_MULTIPROCESSOR,
            widenings=list(self._build.lowering.widenings),
            **self._describe_tuning(lowered),
            **find_storage(self, lowered, is_tuned, spilled_bytes=stored + loaded),
        )

    def _dump_new_version(self) -> None:
        if self._stages_to_dump and self._versions_dumped != (count := max(1, self._build.version_count)):
            from cupola.cuda import _tracing

            self._versions_dumped = count
            _tracing.dump(self, self._stages_to_dump)

    def _traced_version(self) -> Overload:
        """The same kernel, of the same values of globals, whose threads tell the CPU device of their variables."""
        func, options = self._source
        traced = options | {"traced": True, "frozen": self._build.lowering.answers, "dump": ()}
        return Overload(func, self.argument_types, traced, cc=options["cc"])

    def _set_up(self, context_id: int, function: int) -> None:
        """Called when a version has been loaded into the current context."""
        self._dump_new_version()
        if not _jit.runs_machine_code():
            lowering = self._build.lowering
            _cuda.debugger.introduce(function, bool(lowering.exceptions), _saved_bytes(), lowering.trace and _at_stop)
        if context_id not in self._contexts:
            self._contexts.add(context_id)
            if (teardown := self._build.set_up()) is not None:
                get_context()._teardowns.append(teardown)

    def _raise(
        self, site: int, pieces: list[str], function: str, file: str, line: int, thread: Any, block: Any, detail: Any
    ) -> None:
        """Raises the exception with which a thread has stopped."""
        cls, args = self._build.lowering.exceptions[site]
        if self._ending is not None and site == self._build.lowering.trace[2]:
            ending, self._ending = self._ending, None
            raise ending
        if args is None:
            message = pieces[0] + "".join(f"{number}{piece}" for number, piece in zip(detail, pieces[1:], strict=False))
            args = (message,) if message else ()
        place = f'In function "{function}", file {file}, line {line}, tid={list(thread)} ctaid={list(block)}'
        if not args or isinstance(args[0], str):
            try:
                error = cls(f"{place}: {args[0]}" if args else place, *args[1:])
            except TypeError:  # The class has a constructor of its own.
                pass
            else:
                raise error
        error = cls(*args)
        error.add_note(place)
        raise error
