import copy
import gc
import importlib
import importlib.metadata
import pickle
import shutil
import subprocess
import weakref
from pathlib import Path

import numpy as np
import pytest
from cupola import _bindings
from cupola.bindings import _tables, driver, nvml

STAND_INS = Path(__file__).parents[2] / "tools/bindgen/stand_ins"
HEADERS = {
    "driver": ["cuda.h", "cudaEGL.h"],
    "runtime": ["cuda_runtime_api.h", "cuda_egl_interop.h"],
    "nvrtc": ["nvrtc.h"],
    "nvml": ["nvml.h"],
}


def installed_headers(api):
    """The include folders and their release."""
    _, folders, release, problem = _bindings.describe_components()[-1]
    if problem:
        pytest.skip(problem)
    if api == "nvml" and not Path(folders.split(":")[0], "nvml.h").exists():
        try:
            wheel = importlib.metadata.distribution("nvidia-nvml-dev")
        except importlib.metadata.PackageNotFoundError:
            pytest.skip("nvml.h is not installed")
        return [str(wheel.locate_file("nvidia/cu13/include"))], wheel.version
    return folders.split(":"), release


def leaves(structs, name, path=""):
    """The C path of each field of a struct, and of the structs within it."""
    for field, (type, *_) in structs[name]["fields"].items():
        yield f"{path}{field}"
        if type in structs:
            yield from leaves(structs, type, f"{path}{field}.")


def offset_in_python(struct, path):
    """Where a write to the field lands, or where a view of it begins. None if neither can show it."""
    *parents, field = (f"{name}_" if name in ("from", "global") else name for name in path.split("."))
    owner = struct
    for parent in parents:
        owner = getattr(owner, parent)
    old = getattr(owner, field)
    inner = old[0] if isinstance(old, list) and old else old
    if isinstance(inner, _bindings.Record):
        return inner.slot_address - struct.slot_address
    memoryview(struct)[:] = bytes(len(bytes(struct)))
    while isinstance(inner, list) and inner:
        inner = inner[0]
    value = {float: 1 / 3, bytes: b"1", str: "1"}.get(type(inner), 1)
    try:
        setattr(owner, field, [value] if isinstance(old, list) and old else value)
    except TypeError:
        return None
    return next(index for index, byte in enumerate(bytes(struct)) if byte) if old not in ([], None) else None


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.parametrize("api", HEADERS)
def test_sizes_and_offsets_are_the_c_compilers(api, tmp_path):
    folders, release = installed_headers(api)
    release = _tables.release_at(api, _tables.version_number(release))
    module = importlib.import_module(f"cupola.bindings.{api}").at_version(release)
    structs = _tables.history(api)[release]["structs"]
    # A struct that is declared within another is checked as part of that one.
    inner = {f"{name}_{field}" for name, struct in structs.items() for field in struct["fields"]}
    inner |= {name for name in structs if name.startswith("CUstreamMemOp")}
    checks = [f'#include "{header}"' for header in ["stddef.h", *HEADERS[api]]]
    for name in structs.keys() - inner:
        cls = getattr(module, name)
        checks.append(f"static_assert(sizeof({name}) == {module.sizeof(cls)});")
        for path in leaves(structs, name):
            offset, owner = 0, name
            for field in path.split("."):
                owner, step, *_ = structs[owner]["fields"][field]
                offset += step
            assert offset_in_python(cls(), path) in (offset, None), f"{name}.{path}"
            checks.append(f"static_assert(offsetof({name}, {path}) == {offset});")
            if owner in structs:
                checks.append(f"static_assert(sizeof((({name}*)0)->{path}) == {structs[owner]['size']});")
    assert len(checks) > 300 or api == "nvrtc"
    (tmp_path / "layout.cpp").write_text("\n".join(checks))
    includes = [f"-I{folder}" for folder in [*folders, STAND_INS]]
    done = subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", "-w", *includes, tmp_path / "layout.cpp"], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[:3000]


def test_nested_structs_are_views_that_keep_their_parent():
    props = driver.CUmemPoolProps()
    location = props.location
    location.id = 3
    assert props.location.id == 3
    del props
    gc.collect()
    assert location.id == 3 and "id=3" in repr(location)


def test_a_pointer_field_keeps_its_buffer_even_through_a_copy():
    host = np.zeros(4)
    alive, address = weakref.ref(host), host.ctypes.data
    duplicate = copy.copy(driver.CUDA_MEMCPY2D(srcHost=host))
    del host
    assert alive() is not None and duplicate.srcHost == address
    del duplicate
    assert alive() is None


def test_list_items_outlive_a_new_list():
    config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute()])
    item = config.attrs[0]
    item.value.priority = 4
    assert config.attrs[0].value.priority == 4
    config.attrs = [driver.CUlaunchAttribute() for _ in range(3)]
    assert item.value.priority == 4 and len(config.attrs) == 3


def test_fields_check_their_values():
    desc = driver.CUDA_TEXTURE_DESC(borderColor=[0.5, 1])
    assert desc.borderColor == [0.5, 1, 0, 0]
    with pytest.raises(ValueError, match="5 items do not fit"):
        desc.borderColor = [0] * 5
    with pytest.raises(OverflowError, match="flags"):
        desc.flags = -1
    with pytest.raises(AttributeError):
        desc.falgs = 1
    with pytest.raises(ValueError, match="65 bytes do not fit"):
        driver.CUipcMemHandle(reserved=bytes(65))


def test_repr_follows_no_pointer_of_another_union_member():
    for cls in (driver.CUgraphNodeParams, driver.CUdevResource, driver.CUlaunchAttribute):
        assert repr(cls.from_buffer(b"\x01" * driver.sizeof(cls))).startswith(f"{cls.__name__}(")


def test_pickling_and_alignment():
    handle = driver.CUipcMemHandle(reserved=bytes(range(64)))
    assert pickle.loads(pickle.dumps(handle)) == handle and bytes(handle) == bytes(range(64))
    assert driver.CUtensorMap().slot_address % 128 == 0


def test_nvml_structs_carry_their_version():
    assert nvml.Memory_v2().version == nvml.nvmlMemory_v2 == nvml.sizeof(nvml.Memory_v2) | 2 << 24
    assert nvml.PciInfo(bus_id="0:1").busId == "0:1"


def test_dir_lists_the_fields_as_in_cuda_bindings():
    theirs = pytest.importorskip("cuda.bindings.driver")
    public = lambda struct: {name for name in dir(struct) if not name.startswith("_")}  # noqa: E731
    assert public(driver.CUDA_MEMSET_NODE_PARAMS()) == public(theirs.CUDA_MEMSET_NODE_PARAMS())
