import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cupola import cuda


def test_memory_stays_flat(run_python, on_gpu):
    if on_gpu:
        pytest.skip("other processes change how much of a GPU is free; run benchmarks/soak.py alone")
    report = run_python(Path(__file__).parents[2] / "benchmarks/soak.py", "--cycles", 20_000, "--kernels", 100).stdout
    assert report.count(" MB, device ") == 2


def test_a_dropped_kernel_releases_what_it_holds():
    def launch():
        captured = cuda.to_device(np.ones(1))

        def copy(out):
            out[0] = captured[0]

        out = cuda.device_array(1)
        cuda.jit(copy)[1, 1](out)
        return [weakref.ref(each) for each in (copy, captured, out)]

    references = launch()
    cuda.synchronize()
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_sixteen_threads_compile_launch_and_free_at_once():
    @cuda.jit
    def common(values):
        values[cuda.grid(1)] += 1

    start = threading.Barrier(16, timeout=60)

    def work(number):
        @cuda.jit
        def own(values):
            values[cuda.grid(1)] *= number

        start.wait()
        stream = cuda.stream() if number % 2 else 0
        for repeat in range(25):
            host = np.arange(repeat, repeat + 128, dtype=["i4", "i8", "f4", "f8"][number % 4])
            values = cuda.to_device(host, stream=stream)
            own[2, 64, stream](values)
            common[2, 64, stream](values)
            np.testing.assert_array_equal(values.copy_to_host(), host * number + 1)
        return values

    with ThreadPoolExecutor(16) as pool:
        assert len(list(pool.map(work, range(16)))) == 16
    assert len(common.signatures) == 4
