import gc
import threading
import time
import weakref

import pytest
from cupola.core.graph import GraphDefinition


@pytest.fixture
def add(kernel):
    """Adds a number to an int."""
    return kernel("int* p, int n", "atomicAdd(p, n);")


@pytest.fixture
def decide(kernel):
    """Sets a condition to an int."""
    declaration = 'extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long, unsigned);'
    return kernel("unsigned long long condition, int* p", "cudaGraphSetConditional(condition, *p);", declaration)


@pytest.fixture
def run(stream):
    def launch(graph, times=1):
        for _ in range(times):
            graph.launch(stream)
        stream.sync()

    return launch


@pytest.fixture
def released():
    """Whether a weak reference dies soon: what a graph held is released on another thread."""

    def wait(reference, seconds=10):
        deadline = time.monotonic() + seconds
        while reference() is not None and time.monotonic() < deadline:
            time.sleep(0.005)
        return reference() is None

    return wait


@pytest.fixture
def hold(hold, released):
    """Lets earlier graphs release their memory first: a free would block the driver during the stall."""
    gc.collect()
    sentinel = threading.Event()
    reference = weakref.ref(sentinel)
    GraphDefinition().callback(sentinel.set)
    del sentinel
    assert released(reference)
    return hold
