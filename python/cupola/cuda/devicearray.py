"""Another name for `cupola.cuda.cudadrv.devicearray`."""

import sys

from cupola.cuda.cudadrv import devicearray as _module
from cupola.cuda.cudadrv.devicearray import *  # noqa: F403

sys.modules[__name__] = _module
