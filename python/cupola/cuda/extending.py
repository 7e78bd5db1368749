"""Another name for `cupola.extending`."""

import sys

from cupola import extending as _module
from cupola.extending import *  # noqa: F403

sys.modules[__name__] = _module
