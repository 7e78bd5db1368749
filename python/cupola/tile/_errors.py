"""The errors of tile kernels."""

from __future__ import annotations

from typing import Any, NamedTuple


class Location(NamedTuple):
    """A span of source, and the call that led there. Columns count UTF-8 bytes from 0; an unknown one is -1."""

    filename: str | None = None
    line: int = 0
    col: int = -1
    function: str = "the kernel"
    end_col: int = -1
    call_site: Location | None = None

    def is_unknown(self) -> bool:
        """Whether it points nowhere."""
        return self.filename is None


_NOWHERE = Location()


class TileError(Exception):
    """The base of the errors that compiling a tile kernel can raise. It has a `message` and a place, `loc`."""

    def __init__(self, message: str, loc: Location = _NOWHERE) -> None:
        super().__init__(message)
        self.message, self.loc = message, loc

    def __str__(self) -> str:
        from cupola.compiler._diagnostics import show_frames

        frames, at = [], self.loc
        while at is not None and at.filename is not None:
            frames.append((at.filename, at.function, at.line, at.col, at.end_col))
            at = at.call_site  # type: ignore[assignment]
        return f"{self.message}\n{show_frames(frames)}" if frames else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self), *self.args), vars(self)


class TileSyntaxError(TileError):
    """A statement or an expression is not part of the language of tiles."""


class TileTypeError(TileError):
    """An operand has the wrong type, dtype or shape, or is not a constant."""


class TileValueError(TileError):
    """A constant has a value that cannot be used."""


class TileRecursionError(TileError):
    """Functions call one another without end, or too deeply."""


class TileUnsupportedFeatureError(TileError):
    """The program is valid, but this compiler or this GPU cannot run it."""


class TileStaticEvalError(TileError):
    """An expression that is evaluated at compile time needs the kernel to run."""


class StaticException(TileStaticEvalError):  # noqa: N818
    """An exception was raised at compile time. It is the `__cause__`."""


class TileStaticAssertionError(TileError):
    """The condition of a `static_assert` is false."""


class TileInternalError(TileError):
    """The compiler itself has failed."""


class TileCompilerExecutionError(TileInternalError):
    """The backend or the assembler has failed."""


class TileCompilerTimeoutError(TileInternalError):
    """Compiling took longer than `compiler_timeout` allows."""
