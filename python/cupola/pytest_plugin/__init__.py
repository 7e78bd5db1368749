"""The pytest plug-in: runs tests on each device, and has a kernel's failure fail the test that launched it.

Every run of pytest loads it, so it imports nothing else of Cupola, and asks no driver, until a test needs that.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from cupola.pytest_plugin import devices, failures

_FIXTURE = "cupola_device"
_CHECKS = "CUPOLA_CPU_CHECKS"
_LEVELS = ("off", "memory", "race", "strict")
_CHILD = "CUPOLA_PYTEST_CHILD"

_CHOSEN = pytest.StashKey[tuple[str, ...]]()
_ENVIRONMENT = pytest.StashKey[pytest.MonkeyPatch]()
_ADDRESS = pytest.StashKey[str]()
_CHILDREN = pytest.StashKey[Any]()
_IS_CHILD = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cupola")
    for name, form, text in [
        ("devices", "LIST", "the devices that tests run on: cpu, gpu or cpu,gpu (the default)"),
        ("checks", "LEVEL", f"what the CPU device checks: {', '.join(_LEVELS)}"),
    ]:
        group.addoption(f"--cupola-{name}", metavar=form, help=text)
        parser.addini(f"cupola_{name}", text)


def _setting(config: pytest.Config, name: str) -> str:
    return str(config.getoption(name) or config.getini(name)).strip()


def _checked_level(level: object) -> str:
    if level not in _LEVELS:
        raise pytest.UsageError(f"the level of Cupola's checks must be one of {', '.join(_LEVELS)}, not {level!r}")
    return str(level)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    if orders := os.environ.pop(_CHILD, ""):
        from cupola.pytest_plugin.child import Server

        config.stash[_IS_CHILD] = True
        config.pluginmanager.register(Server(config, orders, _device_of))
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cupola_gpu: run the test on the GPU alone, and skip it if there is none")
    config.addinivalue_line("markers", "cupola_cpu: run the test on Cupola's CPU device alone")
    config.addinivalue_line("markers", "cupola_checks(level): what Cupola's CPU device checks in this test")
    listed = _setting(config, "cupola_devices").replace(",", " ").split() or devices.ALL
    if unknown := [name for name in listed if name not in devices.ALL]:
        raise pytest.UsageError(f"Cupola's devices are cpu and gpu, and not {unknown[0]!r}")
    chosen = config.stash[_CHOSEN] = tuple(name for name in devices.ALL if name in listed)
    environment = config.stash[_ENVIRONMENT] = pytest.MonkeyPatch()
    config.add_cleanup(environment.undo)
    if len(chosen) == 1:
        environment.setenv(devices.VARIABLE, chosen[0])
    if level := _setting(config, "cupola_checks"):
        environment.setenv(_CHECKS, _checked_level(level))


@pytest.fixture(scope="session")
def cupola_device() -> str:
    """Runs the test once on each device, and is "cpu" or "gpu"."""
    return devices.of_this_process()


def _marked_devices(node: Any) -> list[str]:
    return [name for name in devices.ALL if node.get_closest_marker(f"cupola_{name}")]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _FIXTURE in metafunc.fixturenames:
        chosen, marked = metafunc.config.stash[_CHOSEN], _marked_devices(metafunc.definition)
        names = [name for name in marked or chosen if name in chosen] or marked
        metafunc.parametrize(_FIXTURE, names, indirect=True, scope="session")


def pytest_itemcollected(item: pytest.Item) -> None:
    item.stash[_ADDRESS] = item.nodeid  # Before xdist adds its group, which it does not in a child.


def _device_of(item: pytest.Item) -> str | None:
    """None for a test that runs on any."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    marked = _marked_devices(item)
    return parameters.get(_FIXTURE) or (marked[0] if len(marked) == 1 else None)


def _reason_to_skip(item: pytest.Item) -> str:
    device, marked = _device_of(item), _marked_devices(item)
    if device is None:
        return ""
    if marked and device not in marked:
        return f"it is for the {marked[0]} alone"
    if device not in item.config.stash[_CHOSEN]:
        return f"the {device} is not among the chosen devices"
    return "there is no GPU" if device == "gpu" and not devices.has_gpu() else ""


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    """Hands a test to a child process, if this one has another device or has lost its own."""
    config, device = item.config, _device_of(item)
    if reason := _reason_to_skip(item):
        item.add_marker(pytest.mark.skip(reason=reason))
        return None
    if _IS_CHILD in config.stash or (device is None and not failures.is_device_lost()):
        return None
    own = devices.of_this_process()
    if device in (None, own) and not failures.is_device_lost():
        config.stash[_ENVIRONMENT].setenv(devices.VARIABLE, own)
        return None
    if _CHILDREN not in config.stash:
        from cupola.pytest_plugin.parent import Children

        config.stash[_CHILDREN] = Children(config, _CHILD)
        config.pluginmanager.register(config.stash[_CHILDREN])
    config.stash[_CHILDREN].run(item, item.stash.get(_ADDRESS, item.nodeid), nextitem, device or own)
    return True


def _may_wait_before_teardown(item: pytest.Item) -> bool:
    """In a test that does not ask for the plug-in, a fixture may keep a kernel running or a capture open."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    has_fixtures = any(name not in parameters for name in getattr(item, "fixturenames", ()))
    is_set = any(_setting(item.config, f"cupola_{name}") for name in ("devices", "checks"))
    return bool(is_set or _device_of(item) or item.get_closest_marker("cupola_checks") or not has_fixtures)


# These wrappers are the innermost, so that a kernel's output is captured with the test's.


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, None]:
    marker = item.get_closest_marker("cupola_checks")
    level = marker and next(iter([*marker.args, *marker.kwargs.values()]), None)
    if level in _LEVELS:
        item.stash[_ENVIRONMENT] = pytest.MonkeyPatch()
        item.stash[_ENVIRONMENT].setenv(_CHECKS, str(level))
    outcome = yield
    if _may_wait_before_teardown(item):
        failures.blame(item, "setup", outcome)
    try:
        if marker:
            _checked_level(level)
    except pytest.UsageError as error:
        outcome.force_exception(pytest.fail.Exception(str(error), pytrace=False))


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if _may_wait_before_teardown(item):
        failures.blame(item, "call", outcome)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, Any, None]:
    failures.blame(item, "teardown", (yield))
    if _ENVIRONMENT in item.stash:
        item.stash[_ENVIRONMENT].undo()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    failures.blame_collector(collector, (yield))
