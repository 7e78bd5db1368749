import pickle
import re
import threading

import pytest
from cupola import core


def test_there_is_one_object_for_a_device(device):
    assert core.Device() is core.Device(0) is core.Device(device) is core.Device.get_all_devices()[0]
    assert pickle.loads(pickle.dumps(device)) is device
    assert int(device) == device.device_id == 0
    assert device.name in repr(device)


@pytest.mark.parametrize(
    ("ordinal", "error"), [(-1, ValueError), (1000, ValueError), ("0", TypeError), (0.5, TypeError)]
)
def test_bad_ordinal(ordinal, error):
    with pytest.raises(error):
        core.Device(ordinal)


def test_identity(device):
    major, minor = device.compute_capability
    assert device.arch == f"{major}{minor}"
    assert device.compute_capability.major == device.properties.compute_capability_major == major
    assert re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", device.uuid)
    assert int(device.pci_bus_id.split(":")[1], 16) == device.properties.pci_bus_id
    assert device.can_access_peer(device)


def test_every_property_reads(device):
    names = [name for name in dir(device.properties) if not name.startswith("_")]
    assert len(names) > 130
    assert {type(getattr(device.properties, name)) for name in names} == {int, bool}
    assert (device.properties.warp_size, device.properties.max_threads_per_block) == (32, 1024)
    assert device.properties.unified_addressing is True
    with pytest.raises(AttributeError):
        device.properties.warp_size = 64


def test_context(device, stream):
    context = device.context
    assert context == stream.context and hash(context) == hash(stream.context)
    assert not context.is_green and int(context.handle) != 0
    assert device.set_current(context) == context
    assert device.set_current() is None


def test_objects_work_on_a_thread_without_a_context(device, stream, kernel, read):
    store = kernel("char* p", "p[threadIdx.x] += 1;")
    made = []

    def work():
        buffer = device.allocate(4, stream=stream)
        buffer.fill(6, stream=stream)
        core.launch(stream, core.LaunchConfig(grid=1, block=4), store, buffer)
        stream.record().sync()
        made.append(buffer)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert list(read(made[0])) == [7] * 4


@pytest.mark.parametrize(
    "name", ["Stream", "Event", "Buffer", "Kernel", "ObjectCode", "Context", "TensorMapDescriptor"]
)
def test_no_direct_construction(name):
    with pytest.raises(RuntimeError, match="cannot be instantiated directly"):
        getattr(core, name)()


def test_every_exported_name_resolves():
    assert all(getattr(core, name) is not None for name in core.__all__)
    with pytest.raises(AttributeError):
        core.no_such_name  # noqa: B018


def test_importing_starts_nothing_and_loads_no_options(run_python):
    script = """
        import sys
        import cupola.core
        assert "dataclasses" not in sys.modules
        assert not any(name in open("/proc/self/maps").read() for name in ("libcuda.so", "libnvrtc", "libcupola_llvm"))
    """
    run_python(script=script)


def test_program_for_the_first_release(run_python):
    script = """
        import numpy as np
        from cupola.core.experimental import Device, EventOptions, LaunchConfig, LegacyPinnedMemoryResource
        from cupola.core.experimental import Program, launch
        from cupola.core.experimental._utils.cuda_utils import driver, handle_return
        from cupola.core.experimental.utils import StridedMemoryView

        device = Device()
        device.set_current()
        assert handle_return(driver.cuCtxGetCurrent()) == device.context.handle
        stream = device.create_stream()
        code = Program("template <class T> __global__ void k(T* p) { *p = N; }", code_type="c++").compile(
            "cubin", options=("-std=c++17", f"-arch=sm_{device.arch}", "-DN=5"), name_expressions=("k<int>",))
        assert device.allocate(8).size == device.memory_resource.allocate(8).size == 8
        buffer = LegacyPinnedMemoryResource().allocate(4)
        launch(code.get_kernel("k<int>"), LaunchConfig(grid=1, block=1, stream=stream), buffer)
        event = stream.record(options=EventOptions(enable_timing=True, busy_waited_sync=True))
        event.sync()
        assert not event.is_timing_disabled and event.is_sync_busy_waited
        print(np.from_dlpack(buffer).view(np.int32)[0], StridedMemoryView.from_any_interface(buffer, -1).shape)
    """
    assert run_python(script=script).stdout == "5 (4,)\n"


@pytest.mark.cpu
def test_a_pickled_device_is_known_by_its_uuid(run_python, tmp_path):
    writing = "import pickle; from cupola.core import Device; pickle.dump(Device(1), open('device', 'wb'))"
    reading = "import pickle; print(pickle.load(open('device', 'rb')).device_id)"
    run_python(script=writing, CUPOLA_CPU_DEVICES="2")
    assert run_python(script=reading, CUPOLA_CPU_DEVICES="2").stdout == "1\n"
    assert "does not see the device" in run_python(script=reading, status=1, CUPOLA_CPU_DEVICES="1").stderr
