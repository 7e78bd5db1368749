"""Compiles two CUDA C++ files to LTO-IR, links them, and launches a template kernel at its best block size."""

import numpy as np
from cupola.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Linker, Program, ProgramOptions, launch
from cupola.core.utils import InMemoryProgramCache

LIBRARY = "__device__ float weight(int i) { return SCALE * i; }"
KERNEL = """
__device__ float weight(int i);

template <class T>
__global__ void weigh(T* values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= weight(i);
}
"""

device = Device()
device.set_current()
stream = device.create_stream()

options = ProgramOptions(link_time_optimization=True, define_macro=("SCALE", "0.5f"))
cache = InMemoryProgramCache()
library = Program(LIBRARY, "c++", options).compile("ltoir", cache=cache)
caller = Program(KERNEL, "c++", options).compile("ltoir", name_expressions=["weigh<float>"])
kernel = Linker(caller, library).link("cubin").get_kernel("weigh<float>")

count = 5000
buffer = LegacyPinnedMemoryResource().allocate(4 * count)
values = np.from_dlpack(buffer).view(np.float32)
buffer.fill(np.float32(2), stream=stream)
block = kernel.occupancy.max_potential_block_size(0, 0).max_block_size
launch(stream, LaunchConfig(grid=-(-count // block), block=block), kernel, buffer, count)
stream.sync()

assert np.array_equal(values, np.arange(count))
print(f"{kernel.name}: {kernel.attributes.num_regs} registers, blocks of {block}")
