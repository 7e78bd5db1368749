import ctypes
import functools
import gc
import pickle

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver
from cupola.core.graph import GraphDefinition
from cupola.core.utils import StridedMemoryView

ONE = core.LaunchConfig(grid=1, block=1)
PAIR = "struct Pair { char tag; double value; };"
PAIR_DTYPE = np.dtype([("tag", "i1"), ("value", "f8")], align=True)


class Pair(ctypes.Structure):
    _fields_ = [("tag", ctypes.c_int8), ("value", ctypes.c_double)]


class Interface:
    def __init__(self, buffer, stream=None):
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (buffer.handle, False),
            "shape": (buffer.size // 4,),
            "typestr": "<i4",
            "stream": stream and int(stream.handle),
        }


def test_scalars(stream, kernel, pinned):
    arguments = [
        ("bool", True, 1),
        ("bool", np.True_, 1),
        ("signed char", np.int8(-3), -3),
        ("unsigned short", np.uint16(65535), 65535),
        ("int", -5, -5),
        ("int", True, 1),
        ("unsigned", 2**32 - 1, 2**32 - 1),
        ("unsigned long long", 2**63, 2**63),
        ("long long", np.int64(-7), -7),
        ("float", np.float32(1.5), 1.5),
        ("float", ctypes.c_float(2.5), 2.5),
        ("short", ctypes.c_int16(-9), -9),
        ("double", 0.1, 0.1),
        ("double", np.float64(0.2), 0.2),
    ]
    parameters = ", ".join(f"{kind} a{i}" for i, (kind, _, _) in enumerate(arguments))
    body = " ".join(f"out[{i}] = a{i};" for i in range(len(arguments)))
    out, values = pinned(np.zeros(len(arguments)))
    core.launch(stream, ONE, kernel(f"double* out, {parameters}", body), out, *(value for _, value, _ in arguments))
    stream.sync()
    assert list(values) == [expected for _, _, expected in arguments]


def test_complex_and_half(stream, kernel, pinned):
    out, values = pinned(np.zeros(5))
    k = kernel("double* o, double2 a, float2 b, unsigned short h", "o[0]=a.x; o[1]=a.y; o[2]=b.x; o[3]=b.y; o[4]=h;")
    core.launch(stream, ONE, k, out, 1 + 2j, np.complex64(3 + 4j), np.float16(1))
    stream.sync()
    assert list(values) == [1, 2, 3, 4, 0x3C00]


@pytest.mark.parametrize("pair", [Pair(2, 0.5), np.array([(2, 0.5)], PAIR_DTYPE)[0], np.array((2, 0.5), PAIR_DTYPE)])
def test_structures_by_value(stream, kernel, pinned, pair):
    out, values = pinned([0.0])
    core.launch(stream, ONE, kernel("Pair p, double* out", "*out = p.tag + p.value;", PAIR), pair, out)
    stream.sync()
    assert values[0] == 2.5


def test_many_and_large_arguments(stream, kernel, pinned):
    out, values = pinned([0])
    parameters = "".join(f", int a{i}" for i in range(100))
    body = "*out = big.v[499]" + "".join(f" + a{i}" for i in range(100)) + ";"
    k = kernel(f"long long* out, Big big{parameters}", body, "struct Big { int v[500]; };")
    core.launch(stream, ONE, k, out, (ctypes.c_int * 500)(*range(500)), *range(100))
    stream.sync()
    assert values[0] == 499 + sum(range(100))


@pytest.mark.parametrize("form", ["address", "interface", "view", "numpy"])
def test_arrays(stream, kernel, pinned, form):
    buffer, values = pinned([1, 2, 3], np.int32)
    view = StridedMemoryView.from_buffer(buffer, (3,), dtype=np.dtype(np.int32))
    array = {"address": buffer.handle, "interface": Interface(buffer), "view": view, "numpy": values}[form]
    core.launch(stream, core.LaunchConfig(grid=1, block=3), kernel("int* p", "p[threadIdx.x] *= 2;"), array)
    stream.sync()
    assert list(values) == [2, 4, 6]


def test_the_stream_of_an_array_is_waited_for(device, stream, kernel, pinned, hold):
    buffer, values = pinned([0], np.int32)
    double, producer = kernel("int* p", "p[threadIdx.x] *= 2;"), device.create_stream()
    core.launch(stream, ONE, double, buffer)
    stream.sync()
    release = hold(producer)
    buffer.fill(np.int32(4), stream=producer)
    core.launch(stream, ONE, double, Interface(buffer, producer))
    release()
    stream.sync()
    assert values[0] == 8


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_arrays_of_other_libraries(stream, kernel, library):
    module = pytest.importorskip(library)
    array = module.arange(64, dtype=module.int32, **({"device": "cuda"} if library == "torch" else {}))
    core.launch(stream, core.LaunchConfig(grid=1, block=64), kernel("int* p", "p[threadIdx.x] *= 2;"), array)
    stream.sync()
    assert array.tolist() == list(range(0, 128, 2))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, 1), TypeError, "takes 3 arguments, but got 2"),
        ((0, 1, np.float32(1), 1), TypeError, "but got 4"),
        ((0, np.int64(1), np.float32(1)), TypeError, r"argument 1 of kernel 'k' \(numpy.int64\) has 8 bytes.* has 4"),
        ((0, 1, 1.0), TypeError, "argument 2.*numpy.float32"),
        ((0, 2**32, np.float32(1)), OverflowError, "argument 1"),
        ((2**64, 1, np.float32(1)), OverflowError, "argument 0"),
        (("text", 1, np.float32(1)), TypeError, "argument 0.*unsupported"),
        ((np.zeros(4), 1, np.float32(1)), TypeError, "argument 0.*host memory"),
    ],
)
def test_wrong_arguments_are_named(stream, kernel, arguments, error, message):
    with pytest.raises(error, match=message):
        core.launch(stream, ONE, kernel("int* p, int n, float x"), *arguments)


def test_wrong_objects(device, stream, kernel):
    closed = device.allocate(4, stream=stream)
    closed.close()
    with pytest.raises(RuntimeError, match="argument 0.*closed"):
        core.launch(stream, ONE, kernel("int* p"), closed)
    for arguments in ((None, ONE, kernel("")), (stream, (1, 1), kernel("")), (stream, ONE, "k"), (stream, ONE)):
        with pytest.raises(TypeError):
            core.launch(*arguments)
    assert core.launch(stream, kernel=kernel(""), config=ONE) is None


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"grid": 1, "block": (32, 33)}, "1056 threads"),
        ({"grid": 1, "block": (1, 1, 65)}, "block .* exceeds"),
        ({"grid": (1, 65536), "block": 1}, "grid .* exceeds"),
        ({"grid": 1, "block": 1, "shmem_size": 1 << 20}, "shared memory"),
        ({"grid": 1 << 20, "block": 1024, "is_cooperative": True}, "cooperative"),
    ],
)
def test_a_refused_launch_names_the_limit(stream, kernel, config, message):
    with pytest.raises(core.CUDAError, match=message):
        core.launch(stream, core.LaunchConfig(**config), kernel(""))


def test_config():
    config = core.LaunchConfig(grid=(2, 3), block=4)
    assert (config.grid, config.block, config.cluster, config.shmem_size) == ((2, 3, 1), (4, 1, 1), None, 0)
    same = pickle.loads(pickle.dumps(config))
    assert same == config and hash(same) == hash(config) and "grid=(2, 3, 1)" in repr(config)
    assert core.LaunchConfig(grid=1, block=1, cooperative_launch=True).is_cooperative


@pytest.mark.parametrize("grid", [0, -1, (), (1, 1, 1, 1), (1, 0), 1.5, None, 2**32])
def test_bad_config(grid):
    with pytest.raises(ValueError, match="grid"):
        core.LaunchConfig(grid=grid, block=1)


def test_large_dynamic_shared_memory(stream, kernel, pinned):
    out, values = pinned([0], np.int32)
    k = kernel("int* out", "extern __shared__ int s[]; s[16383 - threadIdx.x] = 1; __syncthreads(); *out = s[16383];")
    core.launch(stream, core.LaunchConfig(grid=1, block=2, shmem_size=1 << 16), k, out)
    stream.sync()
    assert values[0] == 1 and k.attributes.max_dynamic_shared_size_bytes >= 1 << 16


def test_the_grid_counts_clusters(device, stream, kernel, pinned):
    if device.compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")
    out, values = pinned([0, 0], np.int32)
    k = kernel("int* out", "out[0] = gridDim.x; out[1] = __clusterSizeInBlocks();")
    config = core.LaunchConfig(grid=3, cluster=2, block=1)
    core.launch(stream, config, k, out)
    stream.sync()
    assert list(values) == [6, 2]
    assert k.occupancy.max_active_clusters(config, stream=stream) >= 1
    assert k.occupancy.max_potential_cluster_size(core.LaunchConfig(grid=8, block=1), stream=stream) >= 2


def test_cooperative_launch(stream, kernel, pinned):
    out, values = pinned([0] * 5, np.int32)
    k = kernel(
        "int* p",
        "p[blockIdx.x] = 1; cooperative_groups::this_grid().sync(); if (!blockIdx.x) p[4] = p[0] + p[1] + p[2] + p[3];",
        "#include <cooperative_groups.h>",
    )
    core.launch(stream, core.LaunchConfig(grid=4, block=1, is_cooperative=True), k, out)
    stream.sync()
    assert values[4] == 4


def test_attributes_and_occupancy(device, kernel):
    k = kernel("char c, double* p", "__shared__ double s[32]; s[threadIdx.x] = c; __syncthreads(); *p = s[c];")
    assert k.num_arguments == 2 and [tuple(each) for each in k.arguments_info] == [(0, 1), (8, 8)]
    attributes = k.attributes
    assert attributes.shared_size_bytes == attributes[device].shared_size_bytes == 256
    assert attributes.num_regs(0) == attributes[0].num_regs > 0
    assert isinstance(attributes.cache_mode_ca, bool) and attributes.cache_mode_ca() is False
    best = k.occupancy.max_potential_block_size(0, 256)
    assert best.max_block_size <= 256 and best.min_grid_size >= device.properties.multiprocessor_count
    assert k.occupancy.max_active_blocks_per_multiprocessor(1024, 0) in (1, 2)
    assert k.occupancy.available_dynamic_shared_memory_per_block(1, 32) > 0


def test_a_kernel_keeps_its_code_loaded(stream, pinned):
    code = core.Program('extern "C" __global__ void k(int* p) { *p = 3; }', "c++").compile("cubin")
    k = core.Kernel.from_handle(int(code.get_kernel("k").handle), code)
    assert k == code.get_kernel("k")
    del code
    gc.collect()
    out, values = pinned([0], np.int32)
    core.launch(stream, ONE, k, out)
    stream.sync()
    assert values[0] == 3


def test_hints_reach_the_driver(device, stream, kernel):
    highest = driver.checked.cuCtxGetStreamPriorityRange()[1]
    config = core.LaunchConfig(grid=1, block=1, priority=highest, cluster_scheduling_policy_preference="SPREAD")
    assert pickle.loads(pickle.dumps(config)) == config != core.LaunchConfig(grid=1, block=1)
    assert f"priority={highest}" in repr(config) and config.cluster_scheduling_policy_preference == "SPREAD"
    builder = stream.create_graph_builder().begin_building()
    core.launch(builder, config, kernel(""))
    (captured,) = builder.end_building().graph_definition.nodes()
    names, spread = driver.CUlaunchAttributeID, driver.CUclusterSchedulingPolicy.CU_CLUSTER_SCHEDULING_POLICY_SPREAD
    for node in (captured, GraphDefinition().launch(config, kernel(""))):
        read = functools.partial(driver.checked.cuGraphKernelNodeGetAttribute, node.handle)
        assert read(names.CU_LAUNCH_ATTRIBUTE_PRIORITY).priority == node.config.priority == highest
        policy = read(names.CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
        assert policy.clusterSchedulingPolicyPreference == spread
    for bad in ({"priority": highest - 1}, {"cluster_scheduling_policy_preference": "fast"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            core.LaunchConfig(grid=1, block=1, **bad)


def test_whether_kernels_can_update_a_node(kernel):
    if driver.CUDA_VERSION >= 13030:
        assert kernel("").attributes.device_node_update_supported in (True, False)
    else:
        with pytest.raises(RuntimeError, match=r"CUDA 13\.3"):
            _ = kernel("").attributes.device_node_update_supported


def test_a_kernel_that_is_wrapped_with_other_code(kernel):
    other = core.Program("__global__ void other() {}", "c++").compile("cubin")
    with pytest.warns(UserWarning, match="does not match"):
        assert core.Kernel.from_handle(kernel("").handle, other).name == "k"
