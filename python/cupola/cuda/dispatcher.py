"""The object that `cuda.jit` makes of a function. Warm launches never leave its C++ base."""

from __future__ import annotations

import _thread
import collections
import functools
import operator
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cupola import _cuda
from cupola._pickling import versioned
from cupola.cuda import config
from cupola.cuda._tracebacks import compiles
from cupola.cuda._warnings import warn
from cupola.cuda.cudadrv._streams import external_stream
from cupola.errors import NumbaPerformanceWarning, TypingError

if TYPE_CHECKING:
    from cupola.cuda._overload import Overload

__all__ = ["CUDADispatcher", "MLIRDispatcher"]

_ArgumentTypes = tuple[Any, ...]
_Capability = tuple[int, int]


class CacheStats(NamedTuple):
    """How often the disk cache had the code for each signature, and how often not."""

    cache_path: str | None
    cache_hits: collections.Counter[_ArgumentTypes]
    cache_misses: collections.Counter[_ArgumentTypes]


def _current_capability() -> _Capability:
    context = _cuda.active_context()
    return _cuda.compute_capability(_cuda.context_device(context) if context else 0)


class CUDADispatcher(_cuda.Dispatcher):
    """A kernel or device function, compiled for each tuple of argument types that it meets.

    `kernel[griddim, blockdim, stream, sharedmem, cluster](...)` launches it; the last three are optional.

    Attributes:
        py_func: The Python function.
        targetoptions: The options that `cuda.jit` was given.
        declared_signatures: If there are any, arguments are converted to one of them, or refused.
        specializations: What `specialize` has made.
    """

    py_func: Any = None

    def __init__(
        self, py_func: Any, targetoptions: dict[str, Any] | None = None, signatures: Sequence[Any] = ()
    ) -> None:
        self._define(py_func, targetoptions, signatures)

    def _define(self, py_func: Any, targetoptions: dict[str, Any] | None, signatures: Sequence[Any]) -> None:
        """Unpickling calls this too, and not the constructor of a subclass."""
        functools.update_wrapper(self, py_func)
        self.py_func = py_func
        self.targetoptions = dict(targetoptions or {})
        self.extensions[:] = self.targetoptions.pop("extensions", ())
        self.declared_signatures = list(signatures)
        self.specializations: dict[Any, CUDADispatcher] = {}
        # These dictionaries are replaced and never changed, so that threads may read them without the lock.
        self._compiled: dict[_Capability, dict[_ArgumentTypes, Overload]] = {}
        self._constants: dict[_ArgumentTypes, Collection[int]] = {}
        self._lock = _thread.RLock()
        self._freeze()

    def _freeze(self) -> None:
        """A function with a signature keeps what it reads now, wherever and whenever it is compiled."""
        self._frozen = None
        if self.declared_signatures:
            from cupola.compiler import freeze

            self._frozen = freeze(self.py_func, self.declared_signatures, self.targetoptions)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.py_func!r})"

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self.targetoptions.get("device"):
            raise ValueError(f"{self.__name__} is a device function: call it from a kernel, or call its py_func")
        raise ValueError(f"Kernel launch configuration was not specified: write {self.__name__}[blocks, threads](...)")

    def __reduce__(self) -> tuple[Any, ...]:
        from cupola.cuda import _pickle

        return _pickle.reduce(self, CUDADispatcher)

    # Launching.

    def configure(
        self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0, cluster: Any = None
    ) -> _cuda.Launcher:
        """The same as `self[griddim, blockdim, stream, sharedmem, cluster]`."""
        return self[griddim, blockdim, stream, sharedmem, cluster]

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> _cuda.Launcher:
        """A launch of at least `ntasks` threads along x. The kernel must itself ignore those beyond the last task.

        Blocks have `tpb` threads; by default, the number that fills the device best.
        """
        if not 0 <= operator.index(ntasks) < 2**63:
            raise ValueError(
                f"Can't create ForAll with {'negative' if ntasks < 0 else 'so large a'} task count {ntasks}"
            )
        return self._for_tasks(operator.index(ntasks), tpb, stream, sharedmem)

    # Compiling.

    @property
    def overloads(self) -> dict[_ArgumentTypes, Overload]:
        """The compiled kernel for each tuple of argument types."""
        for signature in self.declared_signatures:
            self._overload(signature.args)
        if len(compiled := self._compiled) > 1:
            return compiled.get(_current_capability(), {})
        return next(iter(compiled.values()), {})

    @property
    def signatures(self) -> list[_ArgumentTypes]:
        """The argument types that have been compiled for."""
        return list(self.overloads)

    @property
    def nopython_signatures(self) -> list[Any]:
        """The signatures that have been compiled, with their return types."""
        return [overload.signature for overload in self.overloads.values()]

    @property
    def specialized(self) -> bool:
        """Whether exactly one signature is allowed."""
        return len(self.declared_signatures) == 1

    @property
    def stats(self) -> CacheStats:
        """The use of the disk cache."""
        from cupola.cuda import _build

        builds = {argtypes: overload._build for argtypes, overload in self.overloads.items()}
        return CacheStats(
            _build.cache_path() if self.targetoptions.get("cache") is not False else None,
            +collections.Counter({argtypes: build.cache_hits for argtypes, build in builds.items()}),
            +collections.Counter({argtypes: build.cache_misses for argtypes, build in builds.items()}),
        )

    @compiles
    def compile(self, sig: Any) -> Overload:
        """Compiles for a signature now."""
        overload = self._overload_for(sig)
        overload._build.prepare()
        overload._dump_new_version()
        return overload

    @compiles
    def compile_for(self, *args: Any) -> Overload:
        """Compiles for the types of these arguments now."""
        return self.compile(self._overload_of(args).argument_types)

    @compiles
    def recompile(self) -> None:
        """Compiles all signatures again, with the present values of globals and closures."""
        with self._lock:
            known = self.signatures
            self._compiled = {}
            self._freeze()
            self.specializations.clear()
            self._forget_bindings()
            for argtypes in known:
                self.compile(argtypes)

    def disable_compile(self, val: bool = True) -> None:
        """Allows only the signatures that have been compiled; or, with False, any again."""
        if val and not self.overloads:
            raise RuntimeError("compilation cannot be disabled before a signature has been compiled")
        self.declared_signatures = self.nopython_signatures if val else []
        self._forget_bindings()

    @compiles
    def specialize(self, *args: Any) -> CUDADispatcher:
        """A kernel that takes only the types of these arguments, which may also be types themselves."""
        from cupola import types

        if self.specialized:
            raise RuntimeError("Dispatcher already specialized")
        capability = _current_capability()
        overload = self._overload_of(args)
        key = capability, overload.argument_types
        if (special := self.specializations.get(key)) is None:
            options = self.targetoptions | {"extensions": self.extensions}
            special = type(self)(self.py_func, options, [types.signature(None, *overload.argument_types)])
            special._constants = self._constants
            special._compiled = {capability: {overload.argument_types: overload}}
            special = self.specializations.setdefault(key, special)
        return special

    def _overload_of(self, args: Sequence[Any], keywords: Sequence[str] = ()) -> Overload:
        """The overload for these values or types, of which the last are named by `keywords`."""
        from cupola import types
        from cupola.cuda import _binding, _staging, _values

        values = [_values.Value(arg) if isinstance(arg, types.Type) else _staging.describe(arg) for arg in args]
        return self._overload_taking(_binding.match_parameters(self.py_func, values, keywords), _current_capability())

    def _overload_taking(self, values: Sequence[Any], capability: _Capability) -> Overload:
        """The overload for one value for each parameter, which is made for their types and for some of their values."""
        from cupola.cuda import _values

        weak = bool(self.targetoptions.get("numpy_rules")) and not self.declared_signatures
        typed = functools.partial(_values.Typing, values, _values.annotations_of(self.py_func), weak)
        general = typed(())
        fixed = self._constants.get(general.types, ())
        try:
            return self._resolve(typed(fixed).types if fixed else general.types, capability)
        except TypingError as error:
            if self.declared_signatures:
                raise
            from cupola.cuda import _constants

            fixed = _constants.find(
                error,
                general.captured,
                fixed,
                lambda chosen: self._make_overload(typed(chosen).types, capability, None),
            )
        self._constants = self._constants | {general.types: fixed}
        return self._resolve(typed(fixed).types, capability)

    def _overload_for(self, sig: Any) -> Overload:
        from cupola import types

        argtypes, return_type = types.normalize_signature(sig)
        if self.declared_signatures and all(argtypes != each.args for each in self.declared_signatures):
            raise RuntimeError(f"Compilation disabled: {self.__name__} is not declared for {argtypes}")
        return self._overload(argtypes, return_type=return_type)

    def _resolve(self, argtypes: _ArgumentTypes, capability: _Capability) -> Overload:
        """The overload that a call with these types uses."""
        from cupola.cuda import _binding

        if not self.declared_signatures:
            return self._overload(argtypes, capability)
        chosen = _binding.choose_signature(self.py_func, argtypes, [each.args for each in self.declared_signatures])
        if (careful := tuple(map(_binding.keep_readonly, argtypes, chosen))) != chosen:
            try:
                self._make_overload(careful, capability, None)
            except TypingError as error:
                raise TypeError(f"{self.__name__} was given a read-only array that it stores into") from error
        return self._overload(chosen, capability)

    def _overload(
        self, argtypes: _ArgumentTypes, capability: _Capability | None = None, return_type: Any = None
    ) -> Overload:
        capability = capability or _current_capability()
        with self._lock:
            if (known := self._compiled.get(capability, {}).get(argtypes)) is not None:
                return known
            declared = (each.return_type for each in self.declared_signatures if each.args == argtypes)
            made = self._make_overload(argtypes, capability, next(declared, return_type))
            self._compiled = self._compiled | {capability: self._compiled.get(capability, {}) | {argtypes: made}}
            return made

    def _make_overload(self, argtypes: _ArgumentTypes, capability: _Capability, return_type: Any) -> Overload:
        from cupola.cuda import _binding
        from cupola.cuda._overload import Overload

        options = self.targetoptions | {"frozen": self._frozen}
        device = bool(options.get("device"))
        if not device:
            _binding.check_parameter_size(argtypes)
        cc = options.get("cc") or config.FORCE_CUDA_CC or capability
        make = functools.partial(
            Overload, self.py_func, argtypes, options, cc=cc, return_type=return_type, device=device, runs_on=capability
        )
        if options.get("profile"):
            from cupola.cuda import _tracing

            return _tracing.profile(make, options["profile"])
        return make()

    # Inspecting. Without a signature, these give a dictionary with an entry for each that has been compiled.

    @compiles
    def _inspect(self, signature: Any, show: Callable[[Overload], Any]) -> Any:
        if signature is not None:
            return show(self._overload_for(signature))
        return {argtypes: show(overload) for argtypes, overload in self.overloads.items()}

    def _figure(self, signature: Any, name: str) -> Any:
        if signature is None and self.specialized:
            signature = self.declared_signatures[0]
        return self._inspect(signature, operator.attrgetter(name))

    def inspect_types(self, file: Any = None) -> None:
        """Prints the source with the type of each variable, for each signature."""
        self._inspect(None, lambda overload: overload.inspect_types(file))

    def inspect_mlir(self, sig: Any = None) -> Any:
        """The MLIR that the frontend made."""
        return self._inspect(sig, operator.methodcaller("inspect_mlir"))

    def inspect_mlir_optimized(self, sig: Any = None) -> Any:
        """The MLIR from which LLVM IR is made."""
        return self._inspect(sig, operator.methodcaller("inspect_mlir_optimized"))

    def inspect_passes(self, signature: Any = None, after: str | None = None) -> Any:
        """The IR after each pass of the compiler, or only after the one with this name."""
        return self._inspect(signature, operator.methodcaller("inspect_passes", after))

    def inspect_tuned(self, signature: Any = None, form: str = "ptx") -> Any:
        """The version that launches like the last one take: as "ptx", as "sass", or after the pass of this name."""
        return self._inspect(signature, operator.methodcaller("inspect_tuned", form))

    def inspect_llvm(self, signature: Any = None) -> Any:
        """The optimised LLVM IR."""
        return self._inspect(signature, operator.methodcaller("inspect_llvm"))

    def inspect_asm(self, signature: Any = None) -> Any:
        """The PTX."""
        return self._inspect(signature, operator.methodcaller("inspect_asm"))

    def inspect_ptx(self, sig: Any = None) -> Any:
        """The same as `inspect_asm`."""
        return self.inspect_asm(sig)

    def inspect_lto_ptx(self, signature: Any = None) -> Any:
        """The PTX after link-time optimisation, which is the kernel's own where there was none."""
        return self._inspect(signature, operator.methodcaller("inspect_lto_ptx"))

    def inspect_sass(self, signature: Any = None) -> Any:
        """The machine code, as nvdisasm shows it."""
        return self._inspect(signature, operator.methodcaller("inspect_sass"))

    def inspect_sass_cfg(self, signature: Any = None) -> Any:
        """The control flow of the machine code, in the DOT language."""
        return self._inspect(signature, operator.methodcaller("inspect_sass_cfg"))

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        """The registers that each thread uses."""
        return self._figure(signature, "regs_per_thread")

    def get_const_mem_size(self, signature: Any = None) -> Any:
        """The bytes of constant memory."""
        return self._figure(signature, "const_mem_size")

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        """The bytes of the shared arrays of fixed shape."""
        return self._figure(signature, "shared_mem_per_block")

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        """The bytes of local memory that each thread uses."""
        return self._figure(signature, "local_mem_per_thread")

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        """The largest block that can be launched."""
        return self._figure(signature, "max_threads_per_block")

    def report(self, signature: Any = None, block: int | None = None, sharedmem: int = 0) -> Any:
        """Registers, occupancy for `block` threads, and the lines that spill, use the heap or scatter accesses.

        Without a signature, it is about the one that was compiled last.
        """
        if signature is not None:
            return self._overload_for(signature).report(block, sharedmem)
        if not (overloads := self.overloads):
            raise RuntimeError(f"{self.__name__} has not been compiled: launch it first, or give a signature")
        return next(reversed(overloads.values())).report(block, sharedmem)

    # What the launcher and graphs call.

    @compiles
    def _bind(self, description: list[Any], size: int, keywords: tuple[str, ...], capability: _Capability) -> Any:
        from cupola.cuda import _binding, _values

        if self.targetoptions.get("device"):
            self()
        values = _binding.match_parameters(self.py_func, _values.read_values(description), keywords)
        return _binding.Plan(self._overload_taking(values, capability), values, size)

    @compiles
    def _launch_staged(self, launcher: _cuda.Launcher, values: list[Any], keywords: tuple[str, ...]) -> None:
        import cupola.cuda._staging as _staging  # This form is the quick one once the module is loaded.

        _staging.launch(launcher, values, keywords, self.extensions)

    @compiles
    def _node_params(self, grid: Any, block: Any, shared: int, args: Sequence[Any]) -> tuple[int, bytes, bool, Any]:
        """The function, its packed parameters, whether it is cooperative, and what a graph must keep alive."""
        from cupola.cuda import _staging

        return self[grid, block, 0, shared]._node_parameters(*_staging.prepare_on_device(args))

    def _wait_for(self, stream: int) -> None:
        external_stream(stream).synchronize()

    def _warn_of_small_grid(self, blocks: int) -> None:
        warn(NumbaPerformanceWarning, f"Grid size {blocks} leaves most of a GPU idle, through low occupancy")

    def _reduce_launcher(self, launcher: _cuda.Launcher) -> tuple[Any, ...]:
        """A stream belongs to its process, so the copy has none."""
        if launcher.pre_launch_callbacks:
            from pickle import PicklingError

            raise PicklingError("Cannot pickle configured launches with pre-launch callbacks")
        if launcher.ntasks is not None:
            return versioned(CUDADispatcher.forall, self, launcher.ntasks, launcher.blockdim[0], 0, launcher.sharedmem)
        shape = launcher.griddim, launcher.blockdim, 0, launcher.sharedmem, launcher.cluster
        return versioned(CUDADispatcher.configure, self, *shape)


MLIRDispatcher = CUDADispatcher
"""Its name in Numba-CUDA-MLIR."""
