"""Cooperative groups. A kernel that synchronises the grid is launched cooperatively without being asked."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from cupola.compiler._markers import builtin

__all__ = ["GridGroup", "this_grid"]


class GridGroup:
    """All the threads of the launch."""

    @builtin("cuda.cg.GridGroup.sync")
    def sync(self) -> int:
        """Wait until every thread of the grid is here, and make their earlier writes visible."""


@builtin("cuda.cg.this_grid")
def this_grid() -> GridGroup:
    """The group of all the threads of the launch."""
