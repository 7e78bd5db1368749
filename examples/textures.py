"""Enlarges an image with the GPU's bilinear filter, from a texture into a surface."""

import numpy as np
from cupola import core
from cupola.core.texture import OpaqueArrayOptions, ResourceDescriptor, TextureObjectOptions

SOURCE = """
extern "C" __global__ void enlarge(cudaTextureObject_t small, cudaSurfaceObject_t large) {
  const int x = threadIdx.x, y = threadIdx.y;
  surf2Dwrite(tex2D<float>(small, (x + 0.5f) / blockDim.x, (y + 0.5f) / blockDim.y), large, x * sizeof(float), y);
}
"""

device = core.Device()
device.set_current()
stream = device.create_stream()
enlarge = core.Program(SOURCE, "c++").compile("cubin").get_kernel("enlarge")

small = device.create_opaque_array(OpaqueArrayOptions((2, 2), np.float32, 1))
large = device.create_opaque_array(OpaqueArrayOptions((4, 4), np.float32, 1, is_surface_load_store=True))
texture = device.create_texture_object(
    resource=ResourceDescriptor.from_opaque_array(small),
    options=TextureObjectOptions(filter_mode="linear", normalized_coords=True),
)
surface = device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(large))

small.copy_from(np.float32([[0, 4], [8, 12]]), stream=stream)
core.launch(stream, core.LaunchConfig(grid=1, block=(4, 4)), enlarge, texture, surface)
image = large.copy_to(np.empty((4, 4), np.float32), stream=stream)
stream.sync()
assert image[0].tolist() == [0, 1, 3, 4]
print(image)
