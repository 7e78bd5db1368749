"""NVML, the management library. `device_get_name` raises on failure; `nvmlDeviceGetName` returns the status."""

from cupola.bindings._module import install as _install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.bindings.generated.nvml import *  # noqa: F403
del TYPE_CHECKING

_install(__name__)
