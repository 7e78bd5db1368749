"""A function that takes any library's matrix, with any strides, and runs on a share of the device."""

from typing import Any

import numpy as np
from cupola.core import ContextOptions, Device, LaunchConfig, Program, SMResourceOptions, Stream, launch
from cupola.core.utils import StridedMemoryView, args_viewable_as_strided_memory

SOURCE = """
extern "C" __global__ void add_to_diagonal(float* matrix, long long step, float value) {
  matrix[threadIdx.x * step] += value;
}
"""

device = Device()
device.set_current()
kernel = Program(SOURCE, "c++").compile("cubin").get_kernel("add_to_diagonal")


@args_viewable_as_strided_memory((0,))
def add_to_diagonal(matrix: Any, value: float, stream: Stream) -> None:
    view = matrix.view(stream.handle)  # The stream now waits for whatever produced the matrix.
    row, column = view.strides or (view.shape[1], 1)
    launch(stream, LaunchConfig(grid=1, block=min(view.shape)), kernel, view, row + column, np.float32(value))


multiprocessors = device.resources.sm
(share,), _ = multiprocessors.split(SMResourceOptions(count=multiprocessors.min_partition_size))
stream = device.create_context(ContextOptions([share])).create_stream()

on_host = np.arange(12, dtype=np.float32).reshape(3, 4)
buffer = device.allocate(on_host.nbytes, stream=stream)
fortran = StridedMemoryView.from_buffer(buffer, (3, 4), (1, 3), dtype=np.float32)
fortran.copy_from(on_host, stream)
add_to_diagonal(fortran, 100, stream)

result = np.empty_like(on_host)
fortran.copy_to(result, stream)
assert np.array_equal(result, on_host + 100 * np.eye(3, 4))
print(f"on {share.sm_count} of {multiprocessors.sm_count} multiprocessors:\n{result}")
