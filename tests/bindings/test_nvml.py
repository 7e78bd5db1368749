import os

import pytest
from cupola import _bindings, core
from cupola.bindings import driver, nvml

HAS_NVML = not next(row[3] for row in _bindings.describe_components() if row[0] == "NVML")


@pytest.fixture
def device():
    nvml.init_v2()
    core.Device(0).set_current()
    yield nvml.device_get_handle_by_uuid(f"GPU-{core.Device(0).uuid}")
    nvml.shutdown()


def test_short_and_c_names_are_one_type():
    assert nvml.ClockType is nvml.nvmlClockType_t
    assert nvml.ClockType.SM is nvml.ClockType.CLOCK_SM is nvml.ClockType.NVML_CLOCK_SM
    assert nvml.DeviceArch.HOPPER == nvml.NVML_DEVICE_ARCH_HOPPER == 9
    assert nvml.EventType.XID_CRITICAL_ERROR == 8 and nvml.Pstates.PSTATE_0 == 0


def test_each_status_has_its_error_class():
    for status in list(nvml.Return)[1:]:
        with pytest.raises(nvml.NvmlError) as caught:
            nvml.check_status(status)
        assert type(caught.value).__name__.upper() == status.name.removeprefix("ERROR").replace("_", "") + "ERROR"


@pytest.mark.skipif(HAS_NVML, reason="NVML is installed")
def test_without_the_library(run_python):
    done = run_python(script="from cupola.bindings import nvml; nvml.init_v2()", status=1, CUPOLA_DEVICE="gpu")
    assert "LibraryNotFoundError" in done.stderr and "NVIDIA's driver" in done.stderr


@pytest.mark.cpu
def test_the_cpu_device(device):
    assert nvml.device_get_name(device) == core.Device(0).name
    assert nvml.device_get_memory_info(device).total == driver.checked.cuDeviceTotalMem(0)
    with pytest.raises(nvml.NotSupportedError):
        nvml.device_get_power_usage(device)
    with pytest.raises(nvml.InvalidArgumentError):
        nvml.device_get_name(0)


@pytest.mark.gpu
def test_strings_structs_and_statuses(device):
    assert nvml.device_get_name(device) == core.Device(0).name
    assert nvml.nvmlDeviceGetName(device) == (nvml.Return.SUCCESS, core.Device(0).name)
    assert nvml.device_get_cuda_compute_capability(device) == core.Device(0).compute_capability
    memory = nvml.device_get_memory_info_v2(device)
    assert 0 < memory.used < memory.total
    assert nvml.device_get_pci_info_v3(device).bus_id.lower().endswith(core.Device(0).pci_bus_id.lower()[-7:])
    assert 0 < nvml.device_get_temperature_v(device, nvml.TemperatureSensors.GPU) < 120
    with pytest.raises(nvml.InvalidArgumentError):
        nvml.device_get_handle_by_index_v2(999)


@pytest.mark.gpu
def test_lists(device):
    memory_clocks = nvml.device_get_supported_memory_clocks(device)
    assert max(memory_clocks) == nvml.device_get_max_clock_info(device, nvml.ClockType.MEM)
    assert all(process.pid > 0 for process in nvml.device_get_compute_running_processes_v3(device))
    assert nvml.Pstates.PSTATE_0 in nvml.device_get_supported_performance_states(device)
    assert len(nvml.device_get_cpu_affinity(device, (os.cpu_count() + 63) // 64)) == (os.cpu_count() + 63) // 64
    (energy,) = nvml.device_get_field_values(device, [nvml.FieldId.DEV_TOTAL_ENERGY_CONSUMPTION])
    assert energy.nvml_return == 0 and energy.value.ull_val > 0
