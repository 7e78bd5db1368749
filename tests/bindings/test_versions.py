import inspect
import json
import pickle

import pytest
from cupola.bindings import VersionError, _diff, _tables, driver, nvml, runtime


def parameters(function):
    return list(inspect.signature(function).parameters)


@pytest.mark.parametrize("api", _tables.APIS)
def test_every_name_of_every_api_can_be_made(api):
    module = __import__(f"cupola.bindings.{api}", fromlist=["*"])
    for view in (module, module.at_version(max(12000, min(_tables.history(api))))):
        assert all(getattr(view, name) is not None for name in view.__all__)


def test_a_release_has_its_own_signatures(context):
    old, new = driver.at_version("12.4"), driver.at_version((13, 0))
    assert parameters(old.cuCtxCreate) == ["flags", "dev"]
    assert parameters(new.cuCtxCreate) == ["ctxCreateParams", "flags", "dev"]
    assert parameters(old.cuMemAdvise)[-1] == "device" and parameters(new.cuMemAdvise)[-1] == "location"
    created = old.checked.cuCtxCreate(0, 0)
    assert driver.checked.cuCtxGetCurrent() == created != context
    old.checked.cuCtxDestroy(created)


def test_a_release_has_only_its_own_names():
    with pytest.raises(AttributeError, match="came with CUDA 12.4"):
        _ = driver.at_version("12.3").cuGreenCtxCreate
    with pytest.raises(AttributeError, match="was last in CUDA 12.9"):
        _ = driver.at_version("13.0").cuCtxCreate_v3
    assert "CU_GRAPH_NODE_TYPE_CONDITIONAL" not in driver.at_version("12.2").CUgraphNodeType.__members__
    assert not hasattr(driver.at_version("11.8").CUDA_KERNEL_NODE_PARAMS, "kern")
    assert hasattr(runtime.at_version("12.9").cudaDeviceProp, "clockRate")
    assert not hasattr(runtime.at_version("13.0").cudaDeviceProp, "clockRate")
    assert not hasattr(nvml.at_version("12.0"), "device_get_temperature_v")
    assert driver.at_version(12040).CUDA_VERSION == 12040


def test_releases_before_the_oldest_headers():
    assert hasattr(driver.at_version("11.2"), "cuMemAllocAsync")
    assert not hasattr(driver.at_version("11.1"), "cuMemAllocAsync")
    assert driver.at_version("10.2").checked.cuDeviceGetCount() >= 1


@pytest.mark.parametrize("version", ["twelve", "12", 12.4, 12, "99.0", "2.0", None])
def test_a_version_that_is_not_one(version):
    with pytest.raises(ValueError):
        driver.at_version(version)


def test_the_bindings_and_the_library_follow_a_driver_that_reports_12_0(run_python):
    script = """
        from cupola import core
        from cupola.bindings import VersionError, driver
        cu = driver.checked
        print(cu.cuDriverGetVersion(), driver.CUDA_VERSION)
        cu.cuCtxCreate(0, 0)
        cu.cuMemAdvise(cu.cuMemAllocManaged(64, 1), 64, driver.CUmem_advise.CU_MEM_ADVISE_SET_READ_MOSTLY, 0)
        print(len(cu.cuGraphGetEdges(cu.cuGraphCreate(0))))
        for call in (lambda: driver.cuStreamGetDevice(0), lambda: driver.at_version("13.0").cuCtxCreate(None, 0, 0)):
            try:
                call()
            except VersionError as error:
                print(error)
        core.Device().set_current()
        stream = core.Device().create_stream()
        start, end = (stream.record(options={"timing_enabled": True}) for _ in range(2))
        end.sync()
        print(end - start >= 0)
    """
    assert run_python(script=script, CUPOLA_DEVICE="cpu", CUPOLA_CPU_DRIVER_VERSION="12.0").stdout.splitlines() == [
        "12000 12000",
        "3",
        "cuStreamGetDevice needs CUDA 12.8; this driver has 12.0",
        "cuCtxCreate needs CUDA 12.5; this driver has 12.0",
        "True",
    ]


def names(changes, kind):
    return {item["name"] for item in changes if item["kind"] == kind}


def test_diff_between_releases():
    changes = _diff.compare("driver", 12030, 12040)
    assert {"cuGreenCtxCreate", "cuFuncGetParamInfo"} <= names(changes["added"], "function")
    assert "CUresult.CUDA_ERROR_INVALID_RESOURCE_TYPE" in names(changes["added"], "enum member")
    assert "cuCtxSetSharedMemConfig" in names(changes["deprecated"], "function")
    major = _diff.compare("driver", 12090, 13000)
    assert {"cuCtxCreate", "cuMemAdvise"} <= names(major["changed"], "function")
    assert "cudaDeviceProp.clockRate" in names(_diff.compare("runtime", 12090, 13000)["removed"], "field")
    assert not any(_diff.compare("driver", 12040, 12040).values())


def test_the_command_needs_no_device(run_python):
    text = run_python("-m", "cupola", "api-diff", "12.3", "12.4", CUPOLA_DEVICE="none").stdout
    assert "driver: added" in text and "  function cuFuncGetParamInfo(CUfunction func, size_t paramIndex" in text
    report = json.loads(run_python("-m", "cupola", "api-diff", "11.1", "11.2", "--json").stdout)
    assert "cuMemAllocAsync" in names(report["apis"]["driver"]["added"], "function")
    assert "not a CUDA version" in run_python("-m", "cupola", "api-diff", "12.3", "new", status=2).stderr


def test_the_arguments_of_cuda_12_work_on_any_driver():
    cu = driver.checked
    created, graph = cu.cuCtxCreate(0, 0), cu.cuGraphCreate(0)
    assert cu.cuCtxGetCurrent() == created
    first, second = (cu.cuGraphAddEmptyNode(graph, None, 0) for _ in range(2))
    cu.cuGraphAddDependencies(graph, [first], [second], 1)
    assert cu.cuGraphGetRootNodes(graph, 1) == ([first], 1)
    cu.cuGraphRemoveDependencies(graph, [first], [second], 1)
    assert cu.cuGraphGetRootNodes(graph)[1] == 2
    cu.cuGraphDestroy(graph), cu.cuCtxDestroy(created)
    with pytest.raises(TypeError, match="missing"):
        driver.at_version("13.0").cuCtxCreate(0, 0)


def test_values_of_one_release_serve_in_others():
    old = driver.at_version("12.4")
    (status,) = old.cuInit(0)
    assert isinstance(status, driver.CUresult) and not isinstance(status, driver.CUlimit)
    for value in status, old.CUmemLocation(id=3), driver.CUlimit(1), runtime.cudaMemcpyKind(2):
        restored = pickle.loads(pickle.dumps(value))
        assert restored == value and type(restored) is type(value)
    assert runtime.cudaGetErrorName(driver.CUresult.CUDA_ERROR_INVALID_VALUE) == (0, b"cudaErrorInvalidValue")


def test_the_runtime_of_another_major_release():
    other = runtime.at_version("12.4" if runtime.getLocalRuntimeVersion()[1] >= 13000 else "13.0").checked
    assert other.cudaGetDeviceCount() == driver.checked.cuDeviceGetCount()
    with pytest.raises(VersionError, match="needs a runtime of that major release"):
        other.cudaGetDeviceProperties(0)
