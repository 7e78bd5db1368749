"""Loads one tile of a matrix into shared memory with the tensor memory accelerator (TMA)."""

import sys

import numpy as np
from cupola.core import Device, LaunchConfig, Program, launch
from cupola.core.utils import StridedMemoryView

SOURCE = r"""
struct alignas(64) TensorMap { char bytes[128]; };

extern "C" __global__ void load_tile(const __grid_constant__ TensorMap map, int row, int column, float* out) {
  __shared__ alignas(128) float tile[8 * 16];
  __shared__ alignas(8) unsigned long long barrier;
  unsigned to = __cvta_generic_to_shared(tile), done = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" :: "r"(done) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(done), "n"(sizeof tile) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" :: "r"(to), "l"(&map), "r"(column), "r"(row), "r"(done) : "memory");
  }
  __syncthreads();
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra again; }"
               :: "r"(done) : "memory");
  out[threadIdx.x] = tile[threadIdx.x];
}
"""

device = Device()
device.set_current()
if device.compute_capability < (9, 0):
    print("TMA needs compute capability 9.0")
    sys.exit()
stream = device.create_stream()


def on_device(array: np.ndarray) -> StridedMemoryView:
    view = StridedMemoryView.from_buffer(device.allocate(array.nbytes, stream=stream), array.shape, dtype=array.dtype)
    view.copy_from(array, stream)
    return view


matrix = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
tile = np.zeros((8, 16), np.float32)
descriptor = on_device(matrix).as_tensor_map(box_dim=tile.shape)
out = on_device(tile)

kernel = Program(SOURCE, "c++").compile("cubin").get_kernel("load_tile")
launch(stream, LaunchConfig(grid=1, block=tile.size), kernel, descriptor, 24, 32, out)
out.copy_to(tile, stream)

assert np.array_equal(tile, matrix[24:32, 32:48])
print(tile[:2])
