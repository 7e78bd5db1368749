"""nvJitLink, the device linker. `add_data` raises on failure; `nvJitLinkAddData` returns the status."""

from cupola.bindings._module import install as _install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.bindings.generated.nvjitlink import *  # noqa: F403
del TYPE_CHECKING

_install(__name__)
