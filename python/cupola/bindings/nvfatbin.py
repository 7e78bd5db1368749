"""nvFatbin, which packs device code. `add_ptx` raises on failure; `nvFatbinAddPTX` returns the status."""

from cupola.bindings._module import install as _install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.bindings.generated.nvfatbin import *  # noqa: F403
del TYPE_CHECKING

_install(__name__)
