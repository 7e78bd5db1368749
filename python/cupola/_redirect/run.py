"""`python -m cupola run`: becomes a new Python that has the redirection, so that nothing else about it differs."""

from __future__ import annotations

import os
import re
import sys
from typing import NoReturn

from cupola import _redirect

# A cluster of switches, and then perhaps an option that has a value.
_SHORT_OPTIONS = re.compile(r"-(?P<switches>[^-cmWX]*)(?P<option>[cmWX]?)(?P<value>.*)", re.DOTALL)


def _own_options() -> list[str]:
    """What stood between `python` and `-m cupola`."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if words[-1:] == ["cupola"]:
        words[-2:] = ["".join(words[-2:])]
    found = re.fullmatch(r"(-\w*)mcupola(\.__main__)?", words[-1]) if words else None
    if not found:
        return []
    return words[:-1] if found[1] == "-" else [*words[:-1], found[1]]


def _heeding_environment(words: list[str]) -> tuple[list[str], bool]:
    """The command line without -E, and with the rest of -I in its place, and whether it had either."""
    words, isolates, at = list(words), False, 0
    while at < len(words) and words[at].startswith("-") and words[at] not in ("-", "--"):
        found = _SHORT_OPTIONS.fullmatch(words[at])
        assert found
        switches, option, value = found.groups()
        if "S" in switches:
            raise ValueError("run cannot be combined with -S: call cupola.install() in the program")
        isolates |= "E" in switches or "I" in switches
        takes_next = (option and not value) or words[at] == "--check-hash-based-pycs"
        word = "-" + switches.replace("E", "").replace("I", "sP") + option + value
        words[at : at + 1] = [word] * (word != "-")
        at += (word != "-") + bool(takes_next)
        if option in ("c", "m"):
            break
    return words, isolates


def run(arguments: list[str], only: list[str] | None) -> NoReturn:
    """Replaces this process with `python ARGUMENTS`. Raises ValueError for options that rule the redirection out."""
    words, isolates = _heeding_environment(_own_options() + arguments)
    if isolates:
        for name in [name for name in os.environ if name.startswith("PYTHON")]:
            del os.environ[name]
    _redirect.install(only)
    # The new Python starts without the working folder, in which alone this one may have found Cupola.
    home = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    if sys.path.count(home) == 1 and sys.path[0] == home == os.getcwd():
        os.environ["PYTHONPATH"] += os.pathsep + home
    os.execv(sys.executable, [sys.executable, *words])
