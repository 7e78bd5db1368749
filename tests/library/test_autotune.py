"""Choosing among launch shapes and constants. What is fastest is never tested, only what the choice does."""

from dataclasses import dataclass

import numpy as np
import pytest
from cupola import core, cuda


@dataclass
class Holder:
    data: np.ndarray


def test_trials_leave_no_trace():
    calls = cuda.to_device(np.zeros(1))

    @cuda.autotune(block=[32, 2048, 64], each=[1, 4])
    def kernel(a, holder, host, each: cuda.Constant[int]):
        for i in range(cuda.grid(1) * each, min(cuda.grid(1) * each + each, a.size)):
            a[i] += 1
            holder.data[i] += 2
            host[i] += 3
            cuda.atomic.add(calls, 0, 1)

    a, holder, host = cuda.to_device(np.zeros(1000))[::2], Holder(cuda.to_device(np.zeros(500))), np.zeros(500)
    for launches in 1, 2:
        kernel[lambda config: -(-500 // (config.block * config.each))](a, holder, host=host)
        assert [set(np.asarray(each)) for each in (a, holder.data, host)] == [{launches * k} for k in (1, 2, 3)]
    assert calls[0] == 1000 and kernel.best.block != 2048 and np.isinf(kernel.timings).sum() == 2


def test_the_next_process_takes_the_choice_from_the_disk(run_python, tmp_path):
    script = """
        import sys, numpy as np
        from cupola import cuda

        @cuda.autotune(block=[(8, 4), (32, 2), (4, 4)])
        @cuda.jit
        def kernel(a):
            i, j = cuda.grid(2)
            if i < a.shape[0] and j < a.shape[1]:
                a[i, j] += 1

        a = np.zeros((int(sys.argv[1]) if sys.argv[1:] else 50, 30))
        kernel.forall(a.shape)(a)
        print(a.min(), a.max(), kernel.best.block, len(kernel.timings))
    """
    folder = {"CUPOLA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (run_python(script=script, **folder).stdout for _ in range(2))
    assert first.startswith("1.0 1.0") and first.endswith("3\n") and second == first[:-2] + "0\n"
    assert run_python("script.py", 200, **folder).stdout.endswith("3\n")


def add_one(a, mode):
    assert mode != 1
    if cuda.grid(1) < a.size:
        a[cuda.grid(1)] += 1


def test_a_capture_times_nothing():
    kernel, a = cuda.autotune(block=[32, 64], mode=[0])(add_one), cuda.to_device(np.zeros(77))
    device = core.Device()
    device.set_current()
    builder, stream = device.create_graph_builder().begin_building(), device.create_stream()
    kernel.forall(77, builder)(a)
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert kernel.timings == [] and (a.copy_to_host() == 1).all()


def test_the_error_comes_through_when_no_choice_works():
    a = np.zeros(4)
    with pytest.raises(AssertionError):
        cuda.autotune(configs=[{"block": 32, "mode": 1}])(add_one)[1](a)
    with pytest.raises(TypeError, match="no parameter 'size'"):
        cuda.autotune(block=[32], size=[1])(add_one)
    with pytest.raises(ValueError, match="chooses its own block"):
        cuda.autotune(block=[32], mode=[0])(add_one)[1, 32](a)
    assert not a.any()
