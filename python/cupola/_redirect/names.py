"""Which module of ours stands for each of the packages that Cupola replaces."""

from __future__ import annotations

from collections.abc import Collection

# These use Numba-CUDA-MLIR's internals whenever they can import it, so they need the real package or none.
BUILT_ON_MLIR_INTERNALS = frozenset({"cubie", "nvmath.device"})

# What `install` can choose among, with the modules of each. The longest match counts, and covers submodules.
PACKAGES = {
    "numba.cuda": {"numba.cuda": "cupola.cuda", "numba.cuda.vectorizers": "cupola._redirect.vectorizers"},
    "cuda.core": {"cuda.core": "cupola.core"},
    "cuda.tile": {"cuda.tile": "cupola.tile"},
    "cuda.bindings": {
        "cuda.bindings": "cupola.bindings",
        "cuda.cuda": "cupola.bindings.driver",
        "cuda.cudart": "cupola.bindings.runtime",
        "cuda.nvrtc": "cupola.bindings.nvrtc",
    },
    "numba_cuda_mlir": {
        "numba_cuda_mlir.compiler": "cupola.cuda",
        "numba_cuda_mlir.cuda": "cupola.cuda",
        "numba_cuda_mlir.descriptor": "cupola.cuda.dispatcher",
        "numba_cuda_mlir.errors": "cupola.errors",
        "numba_cuda_mlir.extending": "cupola.extending",
        "numba_cuda_mlir.numba_cuda": "cupola.cuda",
        "numba_cuda_mlir.types": "cupola._redirect.mlir_types",
    },
}
# Modules inside Numba-CUDA whose public names Cupola has in another.
_MERGED = {
    "cupola.cuda": "api cache_hints compiler device_init intrinsics np.ufunc stubs",
    "cupola._redirect.numpy_support": "np np.numpy_support",
    "cupola.types": "core.sigutils core.types",
}
_MERGED_INTO = {f"cupola.cuda.{name}": ours for ours, names in _MERGED.items() for name in names.split()}
# Numba-CUDA has copies of the parts of Numba with which extensions are written.
_COPIED = {
    **{f"cupola.cuda.{name}": f"numba.core.{name}" for name in ("cgutils", "datamodel", "typeconv", "typing")},
    "cupola.cuda.core.imputils": "numba.core.imputils",
}
#: Where Numba is installed, these speak of its types, as Numba-CUDA's do.
WITH_NUMBA = {f"numba.cuda.{name}": f"cupola._redirect.numba_{name}" for name in ("extending", "types")}
# Where Numba is not installed, kernels still want these parts of it.
_WITHOUT_NUMBA = {
    "numba.core.config": "cupola.cuda.config",
    "numba.core.errors": "cupola.errors",
    "numba.core.extending": "cupola.extending",
    "numba.core.types": "cupola.types",
    "numba.config": "cupola.cuda.config",
    "numba.extending": "cupola.extending",
    "numba.types": "cupola.types",
}


def _translate(name: str, table: dict[str, str]) -> str | None:
    package = name
    while package and package not in table:
        package = package.rpartition(".")[0]
    return table[package] + name[len(package) :] if package else None


def _table(chosen: Collection[str]) -> dict[str, str]:
    return {theirs: ours for package in PACKAGES if package in chosen for theirs, ours in PACKAGES[package].items()}


def replacement(name: str, chosen: Collection[str], has_numba: bool) -> str | None:
    """The name of our module for `name`, if that is in one of the chosen packages. We may lack the module."""
    more = {} if "numba.cuda" not in chosen else WITH_NUMBA if has_numba else _WITHOUT_NUMBA
    ours = _translate(name, _table(chosen) | more)
    return ours and _MERGED_INTO.get(ours, ours)


def in_numba(ours: str) -> str | None:
    """The module of Numba that serves under this name of ours."""
    return _translate(ours, _COPIED)


def replaced_by(ours: str, chosen: Collection[str]) -> list[str]:
    """The names that lead to this one of ours."""
    return [found for theirs, own in _table(chosen).items() if (found := _translate(ours, {own: theirs}))]
