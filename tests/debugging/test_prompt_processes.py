"""The prompt in whole programs: on a terminal, with signals, at exit and under pytest."""

import os
import pty
import signal
import subprocess
import sys

import pytest

KERNEL = """
import numpy as np
from cupola import cuda

@cuda.jit
def kernel(a):
    i = cuda.grid(1)
    print("before")
    breakpoint()
    print("after")
    while a[0] == 0:
        cuda.nanosleep(1000)
"""


@pytest.fixture
def start(tmp_path):
    """Starts a program on a terminal. Gives the process, and a function that types and then reads up to some text."""
    terminal, theirs = pty.openpty()
    processes = []

    def talk(text, until):
        os.write(terminal, text.encode())
        seen = b""
        while until.encode() not in seen:
            seen += os.read(terminal, 4096)
        return seen.decode()

    def run(script, *arguments):
        (tmp_path / "test_it.py").write_text(KERNEL + script)
        command = [sys.executable, *arguments, "test_it.py"]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stdin=theirs, stdout=theirs, stderr=theirs))
        os.close(theirs)
        return processes[0], talk

    yield run
    processes[0].kill()
    processes[0].wait()
    os.close(terminal)


@pytest.mark.cpu
def test_interrupts_at_the_prompt_and_after_it(start):
    process, talk = start("kernel[1, 1](np.zeros(1))")
    assert "before" in talk("", "(cupola) ")
    talk("import time; print(6 * 7); time.sleep(100)\n", "42")
    process.send_signal(signal.SIGINT)
    talk("", "--KeyboardInterrupt--")
    talk("p i + 1000\n", "1000\r\n(cupola) ")
    talk("c\n", "after")
    process.send_signal(signal.SIGINT)
    talk("", "KeyboardInterrupt")
    assert process.wait() == -signal.SIGINT


@pytest.mark.cpu
def test_exit_while_another_thread_is_at_the_prompt(start):
    script = """
import signal, sys, threading, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
threading.Thread(target=kernel[1, 1], args=[np.zeros(1)], daemon=True).start()
while True:
    time.sleep(0.01)
"""
    process, talk = start(script)
    talk("", "(cupola) ")
    process.send_signal(signal.SIGUSR1)
    assert process.wait(20) == 3


@pytest.mark.cpu
def test_under_pytest(start):
    process, talk = start("def test():\n    kernel[1, 1](np.ones(1))", "-m", "pytest", "-s")
    talk("", "(cupola) ")
    talk("c\n", "1 passed")
    assert process.wait() == 0


@pytest.mark.cpu
def test_under_pytest_that_captures(run_python):
    done = run_python("-m", "pytest", script=KERNEL + "def test():\n    kernel[1, 1](np.ones(1))", status=1)
    assert "`-s`" in done.stdout


def test_it_can_be_switched_off(run_python):
    script = KERNEL + "kernel[1, 1](np.ones(1))"
    assert run_python(script=script, PYTHONBREAKPOINT="0").stdout == "before\nafter\n"


def test_post_mortem_with_nothing_to_examine(run_python, on_gpu):
    done = run_python("-c", "from cupola import cuda; cuda.post_mortem()", status=1)
    assert ("needs the CPU device" if on_gpu else "nothing to examine") in done.stderr


@pytest.mark.gpu
def test_a_gpu_passes_a_breakpoint_with_a_warning(run_python):
    done = run_python(script=KERNEL + "kernel[1, 1](np.ones(1))")
    assert done.stdout == "before\nafter\n" and "does nothing on a GPU" in done.stderr
