"""Which driver a process gets, and how the libraries are found."""

import os

import pytest
from cupola import _bindings

COUNT = """
    from cupola import _bindings, errors
    from cupola.bindings import driver
    try:
        print(driver.cuDeviceGetCount()[1] > 0, driver.cuInit(0)[0].name, _bindings.device_kind())
    except errors.CudaSupportError as error:
        print(error)
"""


def test_auto_without_a_gpu_says_so_once(run_python):
    done = run_python(script=COUNT, CUPOLA_DEVICE="auto", CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "True CUDA_SUCCESS cpu\n"
    assert len(done.stderr.splitlines()) == 1 and "CPU device" in done.stderr


@pytest.mark.parametrize("environment", [{"CUPOLA_DEVICE": "cpu"}, {"CUPOLA_DEVICE": "", "NUMBA_ENABLE_CUDASIM": "1"}])
def test_asking_for_the_cpu_device_is_silent(run_python, environment):
    done = run_python(script=COUNT, **environment)
    assert (done.stdout, done.stderr) == ("True CUDA_SUCCESS cpu\n", "")


def test_gpu_without_one_is_an_error(run_python):
    assert "CUDA cannot be used" in run_python(script=COUNT, CUPOLA_DEVICE="gpu", CUDA_VISIBLE_DEVICES="").stdout
    assert "must be gpu, cpu or auto" in run_python(script=COUNT, CUPOLA_DEVICE="tpu").stdout


def test_a_broken_driver_is_no_reason_to_fall_back(run_python, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("This file was cut short.")
    done = run_python(script=COUNT, CUPOLA_DEVICE="auto", LD_LIBRARY_PATH=str(tmp_path))
    assert "the NVIDIA driver cannot be loaded" in done.stdout


@pytest.mark.parametrize(
    ("before", "expected"), [("cuDriverGetVersion()", "CUDA_SUCCESS"), ("cuInit(0)", "before forking")]
)
def test_fork(run_python, before, expected):
    script = f"""
        import os
        from cupola.bindings import driver
        driver.{before}
        if os.fork() == 0:
            try:
                print(driver.cuInit(0), flush=True)
            except ImportError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert expected in run_python(script=script).stdout


def test_importing_loads_no_library(run_python):
    script = """
        from cupola.bindings import driver, nvjitlink, nvml, nvrtc, nvvm, runtime
        driver.cuMemAlloc, driver.CUresult, nvrtc.nvrtcVersion, nvml.init_v2
        print(open("/proc/self/maps").read())
    """
    loaded = run_python(script=script).stdout
    assert not any(name in loaded for name in ("libcuda", "libnv", "libcupola_llvm"))


def install(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()


def found(run_python, site):
    """The paths of libdevice and of the headers, with `site` first on the import path."""
    script = (
        "from cupola import _bindings; print(*(row[1] for row in _bindings.describe_components()[-2:]), sep=chr(10))"
    )
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    return run_python(script=script, PYTHONPATH=path).stdout.splitlines()


def test_the_wheels_of_cuda_12(run_python, tmp_path):
    nvidia = tmp_path / "site [x]" / "nvidia"
    headers = [
        "cuda_runtime/include/cuda_fp16.h",
        "cuda_nvcc/include/crt/host_defines.h",
        "cuda_cccl/include/cub/cub.cuh",
    ]
    install(nvidia, "cuda_nvrtc/lib/libnvrtc.so.12", "cuda_nvcc/nvvm/libdevice/libdevice.10.bc", *headers)
    libdevice, folders = found(run_python, nvidia.parent)
    assert libdevice == f"{nvidia}/cuda_nvcc/nvvm/libdevice/libdevice.10.bc"
    assert folders.split(":")[:3] == [
        f"{nvidia}/{wheel}/include" for wheel in ("cuda_runtime", "cuda_nvcc", "cuda_cccl")
    ]


def test_the_rest_goes_with_nvrtc_and_not_with_a_stray_wheel(run_python, tmp_path):
    if _bindings.describe_components()[1][2].startswith("12"):
        pytest.skip("NVRTC is of CUDA 12")
    install(tmp_path / "nvidia", "cuda_nvcc/nvvm/libdevice/libdevice.10.bc", "cuda_runtime/include/cuda_fp16.h")
    assert not any(str(tmp_path) in line for line in found(run_python, tmp_path))
