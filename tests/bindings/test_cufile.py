"""cuda.bindings judges the names and layouts. The library takes settings without a GPU, and needs one for I/O."""

import ctypes
import importlib
import os

import numpy as np
import pytest
from cupola import _bindings, errors
from cupola.bindings import cufile, driver

VERSIONS = {row[0]: row[2] for row in _bindings.describe_components()}
needs_cufile = pytest.mark.skipif("cuFile" not in VERSIONS, reason="cuFile is not installed")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # cuFile writes its log into the working directory.


@pytest.fixture
def peer_release():
    """Enums and structs have grown from release to release."""
    if not pytest.importorskip("cuda.bindings").__version__.startswith("13.5."):
        pytest.skip("needs cuda.bindings 13.5")
    return "13.5"


@pytest.mark.parametrize("api", ["cufile", "nvfatbin"])
def test_the_names_and_values_of_cuda_bindings(api, peer_release):
    theirs = pytest.importorskip(f"cuda.bindings.{api}")
    ours = importlib.import_module(f"cupola.bindings.{api}").at_version(peer_release)
    names = {name for name in dir(theirs) if not name.startswith(("_", "py"))}
    assert len(names) > 10 and names - set(dir(ours)) == set()
    for name in names:
        for member, value in getattr(getattr(theirs, name), "__members__", {}).items():
            assert getattr(ours, name)[member] == value


def places(dtype, start=0):
    """The offset and size of each number in a NumPy type."""
    if dtype.names is None:
        return {(start, dtype.itemsize)}
    return {place for inner, offset, *_ in dtype.fields.values() for place in places(inner, start + offset)}


def test_numpy_types_are_those_of_cuda_bindings(peer_release):
    theirs, ours = pytest.importorskip("cuda.bindings.cufile"), cufile.at_version(peer_release)
    names = [name for name in dir(theirs) if name.endswith("_dtype") and not name.startswith("_")]
    assert len(names) >= 3
    for name in names:
        wanted, found = getattr(theirs, name), getattr(ours, name)
        assert (found.itemsize, places(found)) == (wanted.itemsize, places(wanted)), name


def test_structs_in_a_row():
    params = cufile.IOParams(3)
    for index in range(len(params)):
        params[index].opcode = cufile.Opcode.WRITE
        params[index].u.batch.size_ = 100 + index
    items = np.frombuffer(ctypes.string_at(params.ptr, 3 * cufile.sizeof(cufile.IOParams)), cufile.io_params_dtype)
    assert items["u"]["batch"]["size"].tolist() == [100, 101, 102] and items["opcode"].tolist() == [1, 1, 1]
    events = np.zeros(2, cufile.io_events_dtype)
    cufile.IOEvents.from_data(events)[1].ret = 7
    assert events["ret"].tolist() == [0, 7] and cufile.IOEvents.from_ptr(events.ctypes.data, 2)[1].ret == 7
    stats = cufile.StatsLevel2()
    stats.read_size_kb_hist[3] = 5
    assert stats.read_size_kb_hist.sum() == 5 and len(stats) == 1
    with pytest.raises(IndexError):
        params[3]
    with pytest.raises(ValueError, match="number of structs"):
        cufile.IOParams(0)


def test_arguments_are_checked_before_the_call():
    with pytest.raises(ValueError, match="there are 2 of IOParams, but the call uses 3"):
        cufile.batch_io_submit(0, 3, cufile.IOParams(2), 0)
    with pytest.raises(TypeError, match="expected IOEvents"):
        cufile.batch_io_get_status(0, 1, ctypes.c_uint(1), cufile.IOParams(1), None)
    with pytest.raises(ValueError, match="has 8 bytes, but the call uses 12"):
        cufile.read(0, bytearray(8), 8, 0, 4)


@needs_cufile
def test_settings(run_python):
    script = """
        from cupola.bindings import cufile
        version = cufile.get_version()
        print(f"{version // 1000}.{version % 1000 // 10}")
        if version >= 1140:
            size, folder = cufile.SizeTConfigParameter.PROPERTIES_IO_BATCHSIZE, cufile.StringConfigParameter.LOG_DIR
            cufile.set_parameter_size_t(size, 64)
            cufile.set_parameter_string(folder, "/tmp")
            assert cufile.get_parameter_size_t(size) == 64 and cufile.get_parameter_string(folder, 64) == "/tmp"
            assert cufile.cuFileGetParameterSizeT(size) == (cufile.OpError.SUCCESS, 64)
    """
    assert run_python(script=script).stdout.split() == [VERSIONS["cuFile"]]


@needs_cufile
@pytest.mark.skipif(bool(VERSIONS["driver"]), reason="NVIDIA's driver is installed")
def test_without_a_driver():
    for call in (cufile.driver_open, lambda: cufile.read(0, bytearray(8), 8, 0, 0)):
        with pytest.raises(errors.CudaSupportError, match="needs NVIDIA's driver"):
            call()


@needs_cufile
@pytest.mark.gpu
def test_a_file_goes_through_the_device(memory, tmp_path):
    contents = os.urandom(256)
    (tmp_path / "data").write_bytes(contents)
    with open(tmp_path / "data", "r+b") as file:
        description = cufile.Descr(type=cufile.FileHandleType.OPAQUE_FD)
        description.handle.fd = file.fileno()
        try:
            cufile.driver_open()
            handle = cufile.handle_register(description)
        except cufile.cuFileError as error:
            pytest.skip(f"cuFile cannot serve this machine or file system: {error}")
        assert cufile.read(handle, memory, 256, 0, 0) == 256 and cufile.write(handle, memory, 128, 256, 128) == 128
        cufile.handle_deregister(handle)
        cufile.driver_close()
    copied = bytearray(256)
    driver.checked.cuMemcpyDtoH(copied, memory, 256)
    assert copied == contents and (tmp_path / "data").read_bytes() == contents + contents[128:]
