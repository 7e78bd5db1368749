import pytest
from cupola import cuda


@pytest.fixture(params=["specialized", "general"])
def version(request, monkeypatch):
    """Runs a test with the kernels specialised on their launches, and again with their general versions."""
    monkeypatch.setenv("CUPOLA_SPECIALIZE", "1" if request.param == "specialized" else "0")
    return request.param


@pytest.fixture(params=["memory", "off"], ids=["checked", "as for a GPU"])
def each_narrowing(request, monkeypatch):
    """Without its checks the CPU device gets a GPU's code, which takes indices to be in bounds and narrows them."""
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", request.param)


@pytest.fixture
def launch():
    """Runs a kernel on device copies of its NumPy arguments, and returns the last argument as the kernel left it."""

    def run(kernel, grid, block, *args):
        moved = [cuda.to_device(arg) if getattr(arg, "ndim", 0) else arg for arg in args]
        kernel[grid, block](*moved)
        return moved[-1].copy_to_host()

    return run


@pytest.fixture
def versions():
    """Counts the versions of a kernel that have been compiled or read from the cache."""
    return lambda kernel: sum((kernel.stats.cache_hits + kernel.stats.cache_misses).values())


@pytest.fixture
def ptx_of():
    """The PTX of a kernel's latest version, for its first signature."""
    return lambda kernel: kernel.inspect_asm(kernel.signatures[0])
