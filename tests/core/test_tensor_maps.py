import gc

import numpy as np
import pytest
from cupola import core
from cupola.core.utils import StridedMemoryView

DECLARATIONS = """
struct alignas(64) Map { char bytes[128]; };
__device__ unsigned shared(void* p) { return __cvta_generic_to_shared(p); }
"""
LOAD = r"""
  __shared__ alignas(128) float tile[32];
  __shared__ alignas(8) unsigned long long barrier;
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" :: "r"(shared(&barrier)) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 128;" :: "r"(shared(&barrier)) : "memory");
  asm volatile("cp.async.bulk.tensor.FORM.shared::cluster.global.MODE.mbarrier::complete_tx::bytes [%0], WHERE;"
               :: "r"(shared(tile)), "l"(&map), "r"(shared(&barrier)), "r"(x), "r"(y), "r"(0), "h"((short)0)
               : "memory");
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra again; }"
               :: "r"(shared(&barrier)) : "memory");
  for (int i = 0; i < 32; ++i) out[i] = tile[i];
"""
TILED = LOAD.replace("FORM", "2d").replace("MODE", "tile").replace("WHERE", "[%1, {%3, %4}], [%2]")
IM2COL = LOAD.replace("FORM", "3d").replace("MODE", "im2col").replace("WHERE", "[%1, {%3, %4, %5}], [%2], {%6}")
MATRIX = np.arange(16 * 32, dtype=np.float32).reshape(16, 32)


@pytest.fixture
def upload(device, stream, pinned):
    if device.compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")

    def view(array, shape=None, strides=None):
        buffer = pinned(array)[0].copy_to(device.allocate(array.nbytes, stream=stream), stream=stream)
        return StridedMemoryView.from_buffer(buffer, shape or array.shape, strides, dtype=array.dtype)

    return view


@pytest.fixture
def load(stream, kernel, pinned):
    def run(body, descriptor, x, y):
        out, values = pinned(np.zeros((4, 8), np.float32))
        k = kernel("const __grid_constant__ Map map, int x, int y, float* out", body, DECLARATIONS)
        core.launch(stream, core.LaunchConfig(grid=1, block=1), k, descriptor, x, y, out)
        stream.sync()
        return values

    return run


def test_tiled_load(upload, load):
    descriptor = upload(MATRIX).as_tensor_map((4, 8))
    gc.collect()
    assert (load(TILED, descriptor, 8, 2) == MATRIX[2:6, 8:16]).all()
    descriptor.replace_address(upload(-MATRIX))
    assert (load(TILED, descriptor, 8, 2) == -MATRIX[2:6, 8:16]).all()


def test_a_strided_view_is_padded_with_zeros(upload, load):
    descriptor = upload(MATRIX, (8, 12), (64, 1)).as_tensor_map(options=core.TensorMapDescriptorOptions(box_dim=(4, 8)))
    assert (load(TILED, descriptor, 8, 6) == np.pad(MATRIX[::2, :12], (0, 8))[6:10, 8:16]).all()


def test_a_swizzle_exchanges_pieces_of_rows(stream, kernel, pinned, upload):
    descriptor = upload(MATRIX).as_tensor_map((8, 32), swizzle=core.TensorMapSwizzle.SWIZZLE_128B)
    body = TILED.replace("alignas(128) float tile[32]", "alignas(1024) float tile[256]")
    body = body.replace("[%0], 128;", "[%0], 1024;").replace("i < 32", "i < 256")
    out, values = pinned(np.zeros((8, 8, 4), np.float32))
    k = kernel("const __grid_constant__ Map map, int x, int y, float* out", body, DECLARATIONS)
    core.launch(stream, core.LaunchConfig(grid=1, block=1), k, descriptor, 0, 8, out)
    stream.sync()
    rows, pieces = np.ogrid[:8, :8]
    assert (values[rows, pieces ^ rows].reshape(8, 32) == MATRIX[8:]).all()


def test_a_tiled_store_is_cut_off_at_the_edge(stream, upload, load):
    view, result = upload(MATRIX), np.empty_like(MATRIX)
    store = r"""
      __shared__ alignas(128) float tile[32];
      for (int i = 0; i < 32; ++i) tile[i] = -i;
      asm volatile("fence.proxy.async; cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                   "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                   :: "l"(&map), "r"(x), "r"(y), "r"(shared(tile)) : "memory");
    """
    load(store, view.as_tensor_map((4, 8)), 28, 13)
    view.copy_to(result, stream)
    stream.sync()
    expected = MATRIX.copy()
    expected[13:, 28:] = -np.arange(32).reshape(4, 8)[:3, :4]
    assert (result == expected).all()


@pytest.mark.cpu
def test_the_cpu_device_names_the_maps_that_it_cannot_use(upload, load):
    with pytest.raises(Exception, match="does not support tensor maps with .*element strides"):
        load(TILED, upload(MATRIX).as_tensor_map((8, 8), element_strides=(2, 1)), 0, 0)
    with pytest.raises(Exception, match="has 3 axes, and the instruction 2"):
        load(TILED, upload(MATRIX[None]).as_tensor_map((1, 4, 8)), 0, 0)


@pytest.mark.gpu
def test_im2col_load(upload, load):
    descriptor = core.TensorMapDescriptor._from_im2col(upload(MATRIX[None]), (0,), (0,), 8, 4)
    assert (load(IM2COL, descriptor, 16, 3) == MATRIX[3:7, 16:24]).all()


def test_a_descriptor_passes_by_value(device, upload, load):
    descriptor = upload(MATRIX[None]).as_im2col_tensor_map(
        (0,), (-1,), 8, 4, l2_promotion=core.TensorMapL2Promotion.L2_64B
    )
    assert descriptor.device is device and "shape=(1, 16, 32)" in repr(descriptor)
    assert load("memcpy(out, &map, 128);", descriptor, 0, 0).tobytes() == bytes(descriptor)


@pytest.mark.parametrize(
    ("layout", "keywords", "message"),
    [
        ((), {"box_dim": (8,)}, "box_dim must have 2 elements"),
        ((), {"box_dim": (257, 8)}, r"box_dim\[0\] must be in \[1, 256\]"),
        ((), {"box_dim": (4, 3)}, "multiple of 16 bytes"),
        ((), {"box_dim": (4, 8), "element_strides": (9, 1)}, r"element_strides\[0\]"),
        ((), {"box_dim": (4, 16), "swizzle": core.TensorMapSwizzle.SWIZZLE_32B}, "32 of this swizzle"),
        ((), {"box_dim": (4, 8), "interleave": core.TensorMapInterleave.INTERLEAVE_16B}, "rank of at least 3"),
        ((), {"box_dim": (4, 8), "data_type": np.float64}, "data_type has 8 bytes"),
        ((), {"box_dim": (4, 8), "data_type": "i4", "oob_fill": core.TensorMapOOBFill(1)}, "floating-point"),
        (((32, 16), (1, 32)), {"box_dim": (4, 8)}, "last axis must be contiguous"),
        (((4, 8), (9, 1)), {"box_dim": (4, 8)}, "stride of axis 0 .* multiple of 16"),
        (((1,) * 6,), {"box_dim": (1,) * 6}, "rank"),
    ],
)
def test_the_broken_constraint_is_named(upload, layout, keywords, message):
    with pytest.raises(ValueError, match=message):
        upload(MATRIX, *layout).as_tensor_map(**keywords)


def test_other_refusals(upload):
    view = upload(MATRIX)
    shifted = StridedMemoryView.from_buffer(core.Buffer.from_handle(view.ptr + 4, 64), (16,), dtype=view.dtype)
    with pytest.raises(ValueError, match="16-byte aligned"):
        shifted.as_tensor_map((4,))
    with pytest.raises(ValueError, match="device-accessible"):
        StridedMemoryView.from_dlpack(MATRIX, -1).as_tensor_map((4, 8))
    with pytest.raises(ValueError, match="spans"):
        view.as_tensor_map((4, 8)).replace_address(upload(MATRIX[:2]))
    with pytest.raises(ValueError, match="empty pixel box"):
        upload(MATRIX[None]).as_im2col_tensor_map((8,), (-8,), 8, 4)
    with pytest.raises(TypeError, match="swizzle"):
        view.as_tensor_map((4, 8), swizzle=1)


def test_bytes_are_read_as_the_data_type(device, stream):
    if device.compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")
    buffer = device.allocate(4096, stream=stream)
    typed = core.utils.StridedMemoryView.from_buffer(buffer, (1024,), dtype=np.float32).as_tensor_map(box_dim=(64,))
    raw = core.utils.StridedMemoryView.from_any_interface(buffer).as_tensor_map(box_dim=(64,), data_type=np.float32)
    assert bytes(raw) == bytes(typed)
