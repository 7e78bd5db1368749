"""libNVVM, the NVVM IR compiler. `compile_program` raises on failure; `nvvmCompileProgram` returns the status."""

from cupola.bindings._module import install as _install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.bindings.generated.nvvm import *  # noqa: F403
del TYPE_CHECKING

_install(__name__)
