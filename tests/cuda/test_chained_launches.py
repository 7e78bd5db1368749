"""A kernel that is launched before the one ahead of it has ended still sees the stream's order. NumPy is the judge."""

import numpy as np
import pytest
from cupola import core, cuda

EAGER = """
extern "C" __global__ void eager(int* read, int* copy, int* written, int value) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  for (int round = 0; round < 20; ++round) __nanosleep(10000);
  copy[threadIdx.x] = *(volatile int*)&read[threadIdx.x];
  written[threadIdx.x] = value;
}
"""


def step(source, target, amount):
    i = cuda.grid(1)
    if i < target.size:
        target[i] = source[source.size - 1 - i] * 3 + amount


def test_the_wait_comes_before_every_access():
    if cuda.get_current_device().compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")
    items = cuda.to_device(np.zeros(64, np.int32)), cuda.device_array(64, np.int32)
    for remap in (True, False):
        kernel = cuda.jit(step, remap=remap)
        kernel[2, 32](*items, 1)
        (listing,) = kernel.inspect_sass().values()
        assert ("ACQBULK" in listing) == remap == ("LDG.E.CONSTANT" not in listing)
        assert listing.find("ACQBULK") < listing.index("LDG")
        assert "ld.global.nc" in kernel.inspect_asm(kernel.signatures[0])


def test_a_kernel_that_lets_the_next_one_start_early_is_still_waited_for():
    device = core.Device()
    device.set_current()
    code = core.Program(EAGER, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    eager, kernel, stream = code.get_kernel("eager"), cuda.jit(step), device.create_stream()
    x, copy, y = (cuda.to_device(np.zeros(32, np.int32)) for _ in range(3))
    cuda.synchronize()
    expected = 0
    for value in range(1, 30):
        addresses = [each.device_ctypes_pointer.value for each in (x, copy, y)]
        core.launch(stream, core.LaunchConfig(grid=1, block=32), eager, *addresses, np.int32(value))
        kernel[1, 32, stream](y, x, 0)
        stream.sync()
        assert (copy.copy_to_host() == expected).all()
        assert (x.copy_to_host() == (expected := 3 * value)).all()


@pytest.mark.parametrize("size", [64, 20_000])
@pytest.mark.parametrize("is_default", [True, False])
def test_kernels_copies_and_events_keep_their_order(size, is_default, on_gpu):
    kernel, random = cuda.jit(step), np.random.default_rng(size)
    stream, other = 0 if is_default else cuda.stream(), cuda.stream()
    expected = [random.integers(0, 100, size, np.int64) for _ in range(3)]
    arrays, pinned, kept = [cuda.to_device(each) for each in expected], cuda.pinned_array(size, np.int64), []
    pinned[:] = np.arange(size)
    for number in range(20_000 if on_gpu else 300):
        a, b = random.choice(3, 2, replace=False)
        kind = random.integers(16)
        if kind == 0:
            arrays[b].copy_to_device(arrays[a], stream=stream)
            expected[b] = expected[a]
        elif kind == 1:
            arrays[b].copy_to_device(pinned, stream=stream)
            expected[b] = np.arange(size)
        else:
            if kind == 2:
                (event := cuda.event()).record(stream)
                event.wait(other)
            kernel[-(-size // 64), 64, other if kind == 2 else stream](arrays[a], arrays[b], 7)
            expected[b] = expected[a][::-1] * 3 + 7
            if kind == 2:
                event.record(other)
                event.wait(stream)
        if number % 20 == 0:
            kept.append((copy := cuda.device_array(64, np.int64), expected[b][:64].copy()))
            copy.copy_to_device(arrays[b][:64], stream=stream)
    cuda.synchronize()
    for array, values in [*zip(arrays, expected, strict=True), *kept]:
        np.testing.assert_array_equal(array.copy_to_host(), values)
