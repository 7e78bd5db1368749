"""Waits for the devices after each phase of a test, so that what failed there fails that phase."""

from __future__ import annotations

from typing import Any

import pytest

from cupola.pytest_plugin.devices import core_if_in_use

# Each wait reports one failure. After a fault on a GPU, every wait of the process reports that one.
_MOST_WAITS = 256

_is_lost = False


def is_device_lost() -> bool:
    """Whether this process can run no more kernels."""
    return _is_lost


def _gather() -> str:
    """The failures that no wait has reported, or nothing."""
    global _is_lost
    core = core_if_in_use()
    if core is None or _is_lost:
        return ""
    found = []
    for _ in range(_MOST_WAITS):
        try:
            core._wait_for_devices()
            break
        except (Exception, pytest.fail.Exception) as error:  # The latter is a timeout.
            found.append("\n".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]))
    else:
        _is_lost = True
    return "\n".join([*dict.fromkeys(found), "This is of queued work that nothing had waited for."]) if found else ""


def blame(item: pytest.Item, phase: str, outcome: Any) -> None:
    """A phase that has failed by itself keeps its exception, and shows the device's as a section."""
    raised = outcome.excinfo[1] if outcome.excinfo else None
    if isinstance(raised, KeyboardInterrupt | pytest.exit.Exception) or not (failures := _gather()):
        return
    if raised is None or isinstance(raised, pytest.skip.Exception):
        outcome.force_exception(pytest.fail.Exception(failures, pytrace=False))
    else:
        item.add_report_section(phase, "failure on the device", failures)


def blame_collector(collector: pytest.Collector, outcome: Any) -> None:
    """For what a module launches as it is imported."""
    if outcome.excinfo or not isinstance(collector, pytest.Module):
        return
    if (failures := _gather()) and not outcome.get_result().failed:
        outcome.force_result(pytest.CollectReport(collector.nodeid, "failed", failures, []))
