"""Another name for `cupola.types`."""

import sys

from cupola import types as _module
from cupola.types import *  # noqa: F403

sys.modules[__name__] = _module
