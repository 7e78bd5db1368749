"""Loading and launching PTX and CUDA C++, on whichever device the suite uses."""

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver

HEADER = ".version 8.4\n.target sm_90\n.address_size 64\n"


class Module:
    """Loaded code. A launch copies its arrays to the device and back."""

    def __init__(self, image):
        self.image = image
        self.code = (core.ObjectCode.from_cubin if image.startswith(b"\x7fELF") else core.ObjectCode.from_ptx)(image)
        self.device = core.Device()
        self.device.set_current()
        self.stream = self.device.create_stream()

    def reloaded(self):
        """A copy whose kernels have not been compiled for the host yet."""
        return Module(self.image)

    def launch(self, grid, block, *arguments, kernel="k", **options):
        def check(result):
            assert result[0] == driver.CUresult.CUDA_SUCCESS

        arrays = {i: array for i, array in enumerate(arguments) if isinstance(array, np.ndarray)}
        buffers = {i: self.device.allocate(array.nbytes, stream=self.stream) for i, array in arrays.items()}
        for i, array in arrays.items():
            check(driver.cuMemcpyHtoDAsync(int(buffers[i].handle), array.ctypes.data, array.nbytes, self.stream.handle))
        config = core.LaunchConfig(grid=grid, block=block, **options)
        values = [buffers.get(i, argument) for i, argument in enumerate(arguments)]
        core.launch(self.stream, config, self.code.get_kernel(kernel), *values)
        self.stream.sync()
        for i, array in arrays.items():
            check(driver.cuMemcpyDtoH(array.ctypes.data, int(buffers[i].handle), array.nbytes))


@pytest.fixture(scope="session")
def load_ptx():
    """Takes PTX that follows the three lines of a header."""
    return lambda body, header=HEADER: Module((header + body).encode())


@pytest.fixture(scope="session")
def load_cuda():
    """Takes CUDA C++, and compiles it with line information."""

    def load(source, **options):
        options = core.ProgramOptions(
            **{"arch": "sm_90", "std": "c++17", "lineinfo": True, "name": "source.cu"} | options
        )
        return Module(core.Program(source, "c++", options).compile("ptx").code)

    return load


@pytest.fixture(scope="session")
def link_ptx():
    """Takes several units of PTX, each without its header."""

    def link(*bodies):
        core.Device().set_current()
        units = [core.ObjectCode.from_ptx((HEADER + body).encode()) for body in bodies]
        return Module(core.Linker(*units, options=core.LinkerOptions(arch="sm_90")).link("cubin").code)

    return link


@pytest.fixture(params=["never", "always"], ids=["quick", "optimized"])
def each_tier(request, monkeypatch):
    """Runs a test with both of the CPU device's compilations."""
    monkeypatch.setenv("CUPOLA_CPU_OPTIMIZE", request.param)
