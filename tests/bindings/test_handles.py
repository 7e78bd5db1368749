import copy
import ctypes
import pickle

import pytest
from cupola.bindings import Handle, driver, runtime, utils


@pytest.mark.parametrize("name", ["CUstream", "CUdeviceptr", "CUuserObject", "cuuint64_t", "CUhostFn"])
def test_value_and_slot(name):
    handle = getattr(driver, name)(2**63 + 5)
    assert isinstance(handle, Handle)
    assert int(handle) == handle.value == utils.get_cuda_native_handle(handle) == 2**63 + 5
    assert ctypes.c_uint64.from_address(handle.slot_address).value == 2**63 + 5
    with pytest.warns(PendingDeprecationWarning, match="slot_address"):
        assert handle.getPtr() == handle.slot_address
    assert pickle.loads(pickle.dumps(handle)) == copy.copy(handle) == handle


def test_comparison_is_by_kind_and_value():
    assert driver.CUstream(5) == driver.CUstream(5) == runtime.cudaStream_t(5) == 5
    assert driver.CUstream(5) != driver.CUstream(6) and driver.CUstream(5) != driver.CUevent(5)
    assert len({driver.CUdeviceptr(5), driver.CUdeviceptr(5), driver.CUdeviceptr(6)}) == 2
    assert driver.at_version("12.0").CUstream is driver.CUstream


def test_width_and_sign():
    assert int(driver.CUdevice(-1)) == -1 and driver.sizeof(driver.CUdevice) == 4
    assert (repr(driver.CUstream(255)), repr(driver.CUdeviceptr(255))) == ("<CUstream 0xff>", "<CUdeviceptr 255>")
    for make, value in [(driver.CUdevice, 2**31), (driver.cuuint32_t, 2**32), (driver.CUstream, -1)]:
        with pytest.raises(OverflowError):
            make(value)
    with pytest.raises(TypeError):
        driver.CUstream(1.5)


def test_a_view_of_a_slot():
    slot = ctypes.c_uint64(7)
    view = driver.CUstream(_ptr=ctypes.addressof(slot))
    slot.value = 9
    assert int(view) == 9 and view.__cuda_stream__() == (0, 9)
