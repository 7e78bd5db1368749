"""These tests only read: none changes a setting of the card."""

import inspect
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest
from cupola import _bindings, _system, core
from cupola.bindings import driver, nvml
from cupola.core import system
from cupola.core.system import _parts, typing

HAS_NVML = not next(row[3] for row in _bindings.describe_components() if row[0] == "NVML")
CHOICES = [getattr(typing, name) for name in typing.__all__ if name not in ("DeviceArch", "FieldId")]
PARTS = [system.Device, system.MigInfo, system.FanInfo, system.InforomInfo, system.NvlinkInfo, system.PciInfo]


@pytest.fixture
def device():
    return core.Device(0).to_system_device()


@pytest.mark.parametrize("enum", CHOICES)
def test_each_member_stands_for_an_nvml_value(enum):
    for member in enum:
        assert enum(member.value) is member and enum(member._code)._code == member._code
    with pytest.raises(ValueError, match="choose from"):
        enum("no such thing")


@pytest.mark.parametrize("part", [*PARTS, system.Temperature])
def test_each_reading_names_an_nvml_function(part):
    getters = [each.fget for each in vars(part).values() if isinstance(each, property)]
    names = [inspect.getclosurevars(get).nonlocals.get("function") for get in getters]
    assert any(names) and all(callable(getattr(_system, name)) for name in names if name)


def test_names_from_before_1_0():
    assert system.ClockType.CLOCK_MEM is typing.ClockType.MEMORY is system.ClockType(nvml.ClockType.MEM)
    assert system.InforomObject.INFOROM_OEM == "oem" and system.GpuTopologyLevel.TOPOLOGY_SINGLE == "single"
    assert system.GpuP2PCapsIndex.P2P_CAPS_INDEX_READ == "read"
    assert system.ClocksEventReasons.EVENT_REASON_GPU_IDLE == "gpu_idle"
    assert system.NvlinkVersion.VERSION_4_0 == (4, 0) and system.Pstates.PSTATE_8 == 8
    assert system.DeviceArch.HOPPER == nvml.DeviceArch.HOPPER and system.FieldId is nvml.FieldId
    assert system.num_devices == len(core.Device.get_all_devices()) and system.driver_version >= (12, 0)


def test_errors_are_those_of_the_bindings():
    assert system.NotSupportedError is nvml.NotSupportedError and issubclass(system.TimeoutError, system.NvmlError)
    error = pickle.loads(pickle.dumps(system.GpuIsLostError(15, "gone")))
    assert (type(error), error.status, str(error)) == (system.GpuIsLostError, 15, "gone")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [({}, ValueError), ({"index": 0, "uuid": "x"}, ValueError), ({"index": -1}, ValueError), ({"uuid": 5}, TypeError)],
)
def test_a_device_is_chosen_in_one_way(arguments, error):
    with pytest.raises(error):
        system.Device(**arguments)


@pytest.mark.skipif(HAS_NVML, reason="NVML is installed")
def test_without_nvml(run_python):
    script = """
        from cupola.core import system
        calls = [system.get_num_devices, system.get_driver_branch, system.Device.get_all_devices]
        for call in [*calls, lambda: system.Device(index=0), lambda: system.register_events("bind")]:
            try:
                call()
            except system.LibraryNotFoundError as error:
                print(error)
    """
    assert run_python(script=script, CUPOLA_DEVICE="gpu").stdout.count("NVIDIA's driver") == 5


def test_it_agrees_with_cuda(device):
    seen = core.Device(0)
    assert system.get_num_devices() >= len(core.Device.get_all_devices())
    assert (device.name, device.uuid_without_prefix) == (seen.name, seen.uuid)
    assert device.cuda_compute_capability == seen.compute_capability
    assert device.pci_bus_id.lower().endswith(seen.pci_bus_id.lower()[-7:])
    assert system.get_user_mode_driver_version() == divmod(_bindings.driver_version() // 10, 100)


@pytest.mark.cpu
def test_the_cpu_device(device):
    core.Device(0).set_current()
    held = driver.checked.cuMemAlloc(1 << 20)
    memory, (process,) = device.memory_info, device.compute_running_processes
    assert (memory.free, memory.total) == driver.checked.cuMemGetInfo()
    assert process.pid == os.getpid() and process.used_gpu_memory == memory.used >= 1 << 20
    driver.checked.cuMemFree(held)
    assert device.get_cpu_affinity() == sorted(os.sched_getaffinity(os.getpid()))
    assert system.get_process_name(os.getpid()) == Path("/proc/self/cmdline").read_text().partition("\0")[0]
    assert device.num_fans == device.get_nvlink_count() == 0
    for call in (device.temperature.get_sensor, system.get_kernel_mode_driver_version):
        with pytest.raises(system.NotSupportedError, match="CPU device"):
            call()
    with pytest.raises(system.NotFoundError):
        system.Device(uuid="GPU-0")


@pytest.mark.cpu
def test_several_cpu_devices(run_python):
    script = """
        from cupola.core import Device, system
        devices = list(system.Device.get_all_devices())
        assert [each.to_cuda_device() for each in devices] == list(Device.get_all_devices())
        assert list(devices[0].get_topology_nearest_gpus("system")) == devices[1:]
        print(system.get_num_devices(), system.get_p2p_status(*devices[:2], "read"))
    """
    assert run_python(script=script, CUPOLA_CPU_DEVICES="3").stdout == "3 ok\n"
    assert "CUPOLA_CPU_DEVICES" in run_python(script=script, status=1, CUPOLA_CPU_DEVICES="many").stderr


def test_it_does_not_start_cuda(run_python):
    script = """
        import os
        from cupola.core import Device, system
        system.get_user_mode_driver_version(), system.Device(index=0).memory_info
        if os.fork() == 0:  # A child can use CUDA only if its parent has not.
            Device(0).set_current()
            os._exit(0)
        print(os.wait()[1])
    """
    assert run_python(script=script).stdout == "0\n"


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs nvidia-smi")
def test_it_agrees_with_nvidia_smi(device):
    pci = device.pci_info
    ours = {
        "index": device.index,
        "name": device.name,
        "pci.bus_id": device.pci_bus_id,
        "pci.device_id": f"0x{pci.device_id:04X}{pci.vendor_id:04X}",
        "pcie.link.gen.max": pci.link_generation,
        "pcie.link.width.max": pci.max_link_width,
        "memory.total": device.memory_info.total >> 20,
        "clocks.max.sm": device.get_clock("sm").get_max_mhz(),
        "clocks.max.memory": device.get_clock("memory").get_max_mhz(),
        "compute_cap": "{}.{}".format(*device.cuda_compute_capability),
        "persistence_mode": "Enabled" if device.is_persistence_mode_enabled else "Disabled",
    }
    query = f"--query-gpu=driver_version,temperature.gpu,{','.join(ours)}"
    printed = subprocess.check_output(
        ["nvidia-smi", "-i", device.uuid, query, "--format=csv,noheader,nounits"], text=True
    )
    version, temperature, *theirs = printed.strip().split(", ")
    assert theirs == [str(value) for value in ours.values()]
    assert system.get_kernel_mode_driver_version() == tuple(map(int, version.split(".")))
    assert abs(device.temperature.get_sensor() - int(temperature)) < 20


def test_every_way_to_a_device(device):
    ways = [{"index": device.index}, {"uuid": device.uuid.encode()}, {"uuid": device.uuid_without_prefix}]
    assert {system.Device(**way) for way in [*ways, {"pci_bus_id": device.pci_bus_id}]} == {device}
    assert device in system.Device.get_all_devices() and pickle.loads(pickle.dumps(device)) == device
    assert device.to_cuda_device() is core.Device(0)
    with pytest.raises(system.InvalidArgumentError, match="GPU 99 of"):
        system.Device(index=99)


@pytest.mark.gpu
def test_every_property_reads_or_is_unsupported(device):
    parts = [device, device.mig, device.inforom, device.pci_info, device.temperature, *device.get_nvlinks()]
    read = 0
    for part in [*parts, *map(device.get_fan, range(device.num_fans))]:
        assert isinstance(part, _parts.Part) and device.uuid in repr(part)
        for name in [name for name, each in vars(type(part)).items() if isinstance(each, property)]:
            try:
                read += bool(repr(getattr(part, name)))
            except (
                system.NotSupportedError,
                system.NoPermissionError,
                system.InvalidArgumentError,
                system.NotReadyError,
            ):
                pass
    assert read > 40


@pytest.mark.gpu
def test_memory_clocks_and_affinity(device):
    memory = device.memory_info
    assert abs(memory.free + memory.used + memory.reserved - memory.total) < 2**21
    assert 0 < device.get_clock("sm").get_current_mhz() <= device.get_clock(typing.ClockType.SM).get_max_mhz()
    assert device.get_supported_pstates() == device.supported_pstates and device.performance_state in range(16)
    assert set(device.current_clock_event_reasons) <= set(device.supported_clock_event_reasons)
    assert device not in device.get_topology_nearest_gpus("system")
    assert all(cpu >= 0 for cpu in device.get_cpu_affinity())
    assert "python" in system.get_process_name(os.getpid()) or "pytest" in system.get_process_name(os.getpid())
    with pytest.raises(ValueError, match="there is no fan 99"):
        device.get_fan(99)


@pytest.mark.gpu
def test_fields_fail_one_by_one(device):
    energy = typing.FieldId.DEV_TOTAL_ENERGY_CONSUMPTION
    values = device.get_field_values([energy, (typing.FieldId.DEV_NVLINK_GET_SPEED, 9999)])
    assert len(values) == 2 and values[0].field_id is energy and values[0].value > 0 and values[1].scope_id == 9999
    with pytest.raises(system.NvmlError):
        values.validate()
    assert device.get_field_values([]).get_all_values() == []


@pytest.mark.gpu
def test_waiting_for_an_event_that_does_not_come(device):
    assert "xid_critical_error" in device.get_supported_event_types()
    with pytest.raises(system.TimeoutError):
        device.register_events(["double_bit_ecc_error"]).wait(timeout_ms=20)
