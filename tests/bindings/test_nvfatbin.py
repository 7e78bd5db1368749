import shutil
import subprocess

import numpy as np
import pytest
from cupola import _bindings, core
from cupola.bindings import driver, nvfatbin

if "nvFatbin" not in [row[0] for row in _bindings.describe_components()]:
    pytest.skip("nvFatbin is not installed", allow_module_level=True)


@pytest.fixture
def packer():
    handle = nvfatbin.create([], 0)
    yield handle
    nvfatbin.destroy(handle)


def finished(handle):
    image = bytearray(nvfatbin.size(handle))
    nvfatbin.get(handle, image)
    return image


def test_a_fatbin_of_ptx_runs(packer, ptx, memory):
    nvfatbin.add_ptx(packer, ptx, len(ptx), "80", "kernels", "")
    cu, result = driver.checked, np.zeros(2, np.int32)
    kernel = cu.cuModuleGetFunction(cu.cuModuleLoadData(finished(packer)), b"scale")
    cu.cuLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, 0, [memory, np.int32(4)], 0)
    cu.cuMemcpyDtoH(result, memory, 8)
    assert result.tolist() == [0, 4]


@pytest.mark.skipif(not shutil.which("cuobjdump"), reason="needs cuobjdump")
def test_cuobjdump_finds_each_cubin(packer, tmp_path):
    for arch in ("80", "90"):
        cubin = core.Program("__global__ void k() {}", "c++", {"arch": f"sm_{arch}"}).compile("cubin").code
        nvfatbin.add_cubin(packer, cubin, len(cubin), arch, "k")
    (tmp_path / "k.fatbin").write_bytes(finished(packer))
    listed = subprocess.check_output(["cuobjdump", "--list-elf", tmp_path / "k.fatbin"], text=True)
    assert "sm_80" in listed and "sm_90" in listed


def test_failures(packer, ptx):
    with pytest.raises(nvfatbin.nvFatbinError, match="nvFatbinCreate: ERROR_UNRECOGNIZED_OPTION") as caught:
        nvfatbin.create(["-no-such-option"], 1)
    assert caught.value.status is nvfatbin.Result.ERROR_UNRECOGNIZED_OPTION
    assert nvfatbin.nvFatbinSize(0) == (nvfatbin.Result.ERROR_NULL_POINTER, None)
    with pytest.raises(ValueError, match="but the call uses"):
        nvfatbin.add_ptx(packer, ptx, len(ptx) + 1, "80", "kernels", "")
    with pytest.raises(ValueError, match="but the call uses"):
        nvfatbin.get(packer, bytearray(2))
    assert nvfatbin.get_error_string(nvfatbin.Result.SUCCESS) == "" and nvfatbin.version() >= (12, 4)
