"""Runs tests in child processes, one for each device, and reports them as this process's own.

A child is pytest with the same arguments. It collects the same tests, and then runs each that it is told to.
"""

from __future__ import annotations

import builtins
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

import pytest

from cupola.pytest_plugin import devices

_START = "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1)); import pytest; sys.exit(pytest.console_main())"
_LOG_TAIL = 4000


class Child:
    """One child process."""

    def __init__(self, config: pytest.Config, device: str, variable: str) -> None:
        self._device = device
        self._log = tempfile.TemporaryFile()
        self._channel, theirs = multiprocessing.Pipe()
        # pytest empties the folder that it is given, and this one is removed with the parent's.
        factory = getattr(config, "_tmp_path_factory", None)
        orders = {"channel": theirs.fileno(), "device": device, "folder": factory and str(factory.mktemp(device))}
        arguments = list(map(str, config.invocation_params.args))
        if config.getoption("capture", None) == "no":  # Its output comes with its reports, to be printed here.
            arguments.insert([*arguments, "--"].index("--"), "--capture=fd")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, json.dumps(sys.path, default=str), *arguments],
                cwd=config.invocation_params.dir,
                env=os.environ | {devices.VARIABLE: device, variable: json.dumps(orders)},
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
            )

    def ask(self, address: str) -> Iterator[tuple[str, Any]]:
        """Has it run a test, and gives its messages up to the one that ends them."""
        try:
            self._channel.send(address)
            while True:
                # A process that it has forked may keep the channel open after its end.
                while not self._channel.poll(1):
                    if self._process.poll() is not None:
                        raise EOFError
                yield (message := self._channel.recv())
                if message[0] == "done":
                    return
        except (EOFError, ConnectionError):
            status = self._process.wait()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        how = f"signal {-status}" if status < 0 else f"status {status}"
        shown = log if len(log) < 2 * _LOG_TAIL else f"{log[:_LOG_TAIL]}\n...\n{log[-_LOG_TAIL:]}"
        pytest.fail(f"The process for the {self._device} ended with {how}.\n{shown}", pytrace=False)

    def close(self, at_once: bool = False) -> None:
        """Unless it is ended at once, it tears down its fixtures first."""
        self._channel.close()
        try:
            if not at_once:
                self._process.wait()
        finally:
            self._process.kill()
            self._process.wait()
            self._log.close()


class Children:
    """The plug-in that a session gets when it first needs a child. `variable` carries a child's orders."""

    def __init__(self, config: pytest.Config, variable: str) -> None:
        self._config, self._variable = config, variable
        self._children: dict[str, Child] = {}

    def run(self, item: pytest.Item, address: str, nextitem: pytest.Item | None, device: str) -> None:
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports: list[pytest.TestReport] = []
        asked = self._attempt(lambda: self._ask(item, address, device, reports), "call")
        if asked.excinfo:
            # A skip mark or an expected failure must not hide a crash, so no hook makes this report.
            reports = [*(each for each in reports if each.when == "setup"), self._report(item, asked)]
        # This process has kept the fixtures that the test would have shared with the one before it.
        released = self._attempt(lambda: item.session._setupstate.teardown_exact(nextitem), "teardown")
        if released.excinfo or not reports or reports[-1].when != "teardown":
            reports = [*(each for each in reports if each.when != "teardown"), self._report(item, released)]
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        if self._config.getoption("capture", None) == "no":
            sys.stdout.write("".join(each.capstdout for each in reports[-1:]))
            sys.stderr.write("".join(each.capstderr for each in reports[-1:]))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    @staticmethod
    def _attempt(action: Any, phase: Any) -> pytest.CallInfo[None]:
        return pytest.CallInfo.from_call(action, phase, reraise=(KeyboardInterrupt, pytest.exit.Exception))

    @staticmethod
    def _report(item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        return pytest.TestReport.from_item_and_call(item, call)

    def _ask(self, item: pytest.Item, address: str, device: str, reports: list[pytest.TestReport]) -> None:
        if device not in self._children:
            self._children[device] = Child(self._config, device, self._variable)
        try:
            messages = list(self._children[device].ask(address))
        except BaseException:
            self._children.pop(device).close(at_once=True)
            raise
        for kind, content in messages:
            if kind == "report":
                reports.append(self._config.hook.pytest_report_from_serializable(config=self._config, data=content))
                reports[-1].nodeid = item.nodeid
            elif kind == "warning":
                self._warn(item, *content)
            elif kind == "exit":
                pytest.exit(*content)
            elif kind == "skip":
                pytest.skip(content)
            elif kind == "fail":
                pytest.fail(content, pytrace=False)
            elif content:  # It is done, and has lost its device.
                self._children.pop(device).close()

    @staticmethod
    def _warn(item: pytest.Item, text: str, name: str, base: str, file: str, line: int) -> None:
        """Its class may be in a module that only the child has imported, so `base` stands for it."""
        category = getattr(builtins, base)
        message = warnings.WarningMessage(category(text if name == base else f"{name}: {text}"), category, file, line)
        item.ihook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": message, "nodeid": item.nodeid, "when": "runtest", "location": None}
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        while self._children:
            self._children.popitem()[1].close()
