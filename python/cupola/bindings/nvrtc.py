"""NVRTC, the CUDA C++ compiler. Functions return `(status, *results)`; those of `checked` raise instead."""

from cupola.bindings._module import install as _install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.bindings.generated.nvrtc import *  # noqa: F403
del TYPE_CHECKING

_install(__name__)
