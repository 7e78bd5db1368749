"""Checkpoints, taken by a process of itself so that the suite's own use of the GPU goes on."""

import os

import pytest
from cupola import core
from cupola.core.checkpoint import Process

SCRIPT = """
    import os
    import numpy as np
    from cupola import core, cuda
    from cupola.core.checkpoint import Process

    array = cuda.to_device(np.arange(4))
    process = Process(os.getpid())
    try:
        states = [process.state]
    except core.CUDAError as error:
        raise SystemExit(print("unsupported:", error))
    assert process.restore_thread_id > 0
    for step in (process.lock, process.checkpoint, process.restore, process.unlock):
        step()
        states.append(process.state)
    print(*states, array.copy_to_host())
"""


@pytest.mark.gpu
def test_memory_survives_a_checkpoint(run_python):
    output = run_python(script=SCRIPT).stdout.strip()
    if output.startswith("unsupported"):
        pytest.skip(output)
    assert output == "running locked checkpointed locked running [0 1 2 3]"


def test_bad_arguments():
    process = Process(os.getpid())
    assert process.pid == os.getpid()
    for call, error in [
        (lambda: Process(0), ValueError),
        (lambda: Process("1"), TypeError),
        (lambda: Process(True), TypeError),
        (lambda: process.lock(-1), ValueError),
        (lambda: process.restore([1]), TypeError),
        (lambda: process.restore({"GPU-12": "GPU-34"}), ValueError),
        (lambda: process.restore({1: 2}), TypeError),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.cpu
def test_the_cpu_device_has_no_checkpoints():
    with pytest.raises(core.CUDAError, match="cuCheckpointProcessLock.*CPU device"):
        Process(os.getpid()).lock()
