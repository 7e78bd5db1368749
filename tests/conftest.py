"""One suite for both devices: the GPU if there is one, else the CPU device. CUPOLA_DEVICE=cpu asks for the latter."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap

import pytest
from cupola.pytest_plugin.devices import has_gpu


def on_gpu():
    return os.environ["CUPOLA_DEVICE"] != "cpu"


def pytest_configure(config):
    if "CUPOLA_DEVICE" not in os.environ:
        os.environ["CUPOLA_DEVICE"] = "gpu" if has_gpu() else "cpu"
    cache = os.environ["CUPOLA_CACHE_DIR"] = tempfile.mkdtemp(prefix="cupola-test-cache-")
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


def pytest_report_header():
    return f"device: {'GPU' if on_gpu() else 'CPU'}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not on_gpu():
        pytest.skip("needs a real GPU")
    if item.get_closest_marker("cpu") and on_gpu():
        pytest.skip("needs the CPU device")


@pytest.fixture(name="on_gpu")
def on_gpu_fixture():
    """Whether the tests run on a real GPU."""
    return on_gpu()


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "crlf twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "padded": lambda text: text.encode() + b"\x1a\0",
}


@pytest.fixture(params=SAVED)
def saved(request):
    """Turns text into the bytes of a file, in each way that editors do."""
    return SAVED[request.param]


@pytest.fixture
def run_python(tmp_path):
    """Runs Python with some arguments, or on a script's text, in an empty folder. Returns the finished process."""

    def run(*arguments, script=None, status=0, timeout=120, **environment):
        if script is not None:
            (tmp_path / "script.py").write_text(textwrap.dedent(script))
            arguments = (*arguments, "script.py")
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, timeout=timeout
        )
        if done.returncode != status:
            pytest.fail(f"exit status {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}", pytrace=False)
        return done

    return run
