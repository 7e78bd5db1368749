"""cuFile, which moves data between files and a GPU. `read` raises on failure; `cuFileRead` returns the status."""

from cupola.bindings._module import install as _install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.bindings.generated.cufile import *  # noqa: F403
del TYPE_CHECKING

_install(__name__)
