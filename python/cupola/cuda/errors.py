"""Another name for `cupola.errors`."""

import sys

from cupola import errors as _module
from cupola.errors import *  # noqa: F403

sys.modules[__name__] = _module
