"""Another name for `cupola.cuda.config`."""

import sys

from cupola.cuda import config as _module
from cupola.cuda.config import *  # noqa: F403

sys.modules[__name__] = _module
