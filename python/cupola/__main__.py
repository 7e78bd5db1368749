"""The command line: `python -m cupola COMMAND`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

import cupola


def run(arguments: list[str]) -> int:
    """run [--only A,B] ARGUMENT...: as python, with numba.cuda, cuda.core, cuda.bindings and cuda.tile replaced"""
    from cupola._redirect.run import run

    only: list[str] = []
    while arguments and arguments[0].partition("=")[0] == "--only":
        packages, *arguments = [*arguments[0].split("=", 1)[1:], *arguments[1:]] or [""]
        only += map(str.strip, packages.split(","))
    if arguments and not arguments[0].startswith("-") and not os.path.exists(arguments[0]):
        return _usage_error(f"there is no file {arguments[0]!r}")
    try:
        run(arguments, only or None)
    except ValueError as error:
        return _usage_error(str(error))


def doctor(arguments: list[str]) -> int:
    """doctor: check the driver, the devices, the CUDA libraries and the cache, and run a kernel"""
    from cupola._doctor import examine

    return _usage_error("doctor takes no arguments") if arguments else examine()


def api_diff(arguments: list[str]) -> int:
    """api-diff OLD NEW [--json]: list what the driver API gained and lost between two CUDA releases"""
    from cupola.bindings._diff import main

    return main(arguments)


def cmake_dir(arguments: list[str]) -> int:
    """cmake-dir: print the value of cupola_DIR that find_package(cupola) needs"""
    folder = os.path.join(os.path.dirname(cupola.__file__), "cmake")
    if not os.path.isdir(folder):
        return _usage_error("this Cupola was built in place; the CMake package comes with `pip install .`")
    print(folder)
    return 0


_COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "run": run,
    "doctor": doctor,
    "api-diff": api_diff,
    "cmake-dir": cmake_dir,
}


def _usage() -> str:
    described = ((command.__doc__ or name).partition(": ") for name, command in _COMMANDS.items())
    return "\n".join(["usage: python -m cupola COMMAND", *(f"  {form:34}{text}" for form, _, text in described)])


def _usage_error(message: str) -> int:
    print(f"cupola: {message}\n{_usage()}", file=sys.stderr)
    return 2


def main(arguments: list[str]) -> int:
    """Runs one command, and returns the exit status."""
    match arguments:
        case [name, *rest] if name in _COMMANDS:
            return _COMMANDS[name](rest)
        case [] | ["-h" | "--help"]:
            print(_usage())
        case ["--version"]:
            print(cupola.__version__)
        case _:
            return _usage_error(f"{arguments[0]!r} is not a command")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
