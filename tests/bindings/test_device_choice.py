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


@pytest.mark.parametrize("folder", ["nvidia/cu13/nvvm/libdevice", "nvidia/cuda_nvcc/nvvm/libdevice"])
def test_wheels_on_the_import_path_come_first(run_python, tmp_path, folder):
    root = tmp_path / "site [x] é"
    (root / folder).mkdir(parents=True)
    (root / folder / "libdevice.10.bc").touch()
    if "cu13" in folder and _bindings.describe_components()[0][2].startswith("12"):
        pytest.skip("a CUDA 12 driver prefers CUDA 12's wheels")
    script = "from cupola import _bindings; print(_bindings.describe_components()[-2][1])"
    path = os.pathsep.join([str(root), os.environ.get("PYTHONPATH", "")])
    assert run_python(script=script, PYTHONPATH=path).stdout.startswith(str(root / folder))
