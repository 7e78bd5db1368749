"""The side of a child process, which runs the tests that its parent names and sends back their reports."""

from __future__ import annotations

import contextlib
import json
import os
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import pytest

from cupola.pytest_plugin import devices, failures

# The parent does all this: it spreads tests over processes, stops early, debugs, and writes the run's files.
_LEFT_TO_PARENT = {
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    "maxfail": 0,
    "usepdb": False,
    "trace": False,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "cacheclear": False,
    "xmlpath": None,
    "htmlpath": None,
    "report_log": None,
    "pastebin": None,
    "log_file": os.devnull,
}


class Server:
    """The plug-in that takes the place of pytest's loop over the tests."""

    def __init__(self, config: pytest.Config, orders: str, device_of: Callable[[pytest.Item], str | None]) -> None:
        given = json.loads(orders)
        os.set_inheritable(given["channel"], False)
        self._config, self._device, self._device_of = config, given["device"], device_of
        self._channel = Connection(given["channel"])
        self._items: dict[str, pytest.Item] = {}
        self._uncollected: list[pytest.CollectReport] = []
        self._is_running = False
        vars(config.option).update(_LEFT_TO_PARENT, basetemp=given["folder"])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items[item.nodeid] = item

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._uncollected.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        own = [item for item in session.items if self._device_of(item) in (self._device, None)]
        likely = [item for item in own if self._device_of(item)]
        # Fixtures are kept for the test that is likely to come next.
        following = dict(zip(own, own[1:], strict=False)) | dict(zip(likely, [*likely[1:], None], strict=False))
        self._is_running = True
        with contextlib.suppress(EOFError, ConnectionError):
            while not failures.is_device_lost():
                self._serve(self._channel.recv(), following)
                self._channel.send(("done", failures.is_device_lost()))
        self._is_running = False
        return True

    def _serve(self, address: str, following: dict[pytest.Item, Any]) -> None:
        item = self._items.get(address)
        if devices.of_this_process() != self._device:
            self._channel.send(("fail", f"it cannot run on the {self._device}: the tests choose another device"))
        elif item is None:
            self._channel.send(self._excuse(address))
        else:
            try:
                item.session._setupstate.teardown_exact(item)  # In case the guess was wrong.
            except Exception as error:
                self._channel.send(("fail", f"a fixture of an earlier test failed in its teardown: {error!r}"))
                return
            try:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following.get(item))
            except pytest.exit.Exception as request:
                self._channel.send(("exit", (request.msg, request.returncode)))

    def _excuse(self, address: str) -> tuple[str, str]:
        for report in self._uncollected:
            if address.startswith(report.nodeid):
                skipped = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else None
                return ("fail", report.longreprtext) if skipped is None else ("skip", skipped)
        return "fail", f"the process for the {self._device} has no such test: its name must be the same in each process"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        plain = (str, int, float, type(None))
        report.user_properties = [
            (name, value if isinstance(value, plain) else str(value)) for name, value in report.user_properties
        ]
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        self._channel.send(("report", data))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if self._is_running:
            category = warning_message.category
            base = next(each for each in category.__mro__ if each.__module__ == "builtins")
            place = warning_message.filename, warning_message.lineno
            self._channel.send(("warning", (str(warning_message.message), category.__name__, base.__name__, *place)))
