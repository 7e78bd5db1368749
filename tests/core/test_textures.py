"""Opaque arrays, textures and surfaces."""

import gc

import numpy as np
import pytest
from cupola import core
from cupola.core.texture import OpaqueArrayOptions, ResourceDescriptor, TextureObjectOptions

ONE = core.LaunchConfig(grid=1, block=1)


@pytest.fixture
def array_of(device, stream):
    def make(values, **options):
        array = device.create_opaque_array(OpaqueArrayOptions(values.shape[::-1], values.dtype, 1, **options))
        array.copy_from(values, stream=stream)
        return array

    return make


@pytest.fixture
def sample(kernel, pinned, stream):
    def run(texture, expression):
        out, value = pinned([0], np.float32)
        core.launch(stream, ONE, kernel("cudaTextureObject_t t, float* out", f"*out = {expression};"), texture, out)
        stream.sync()
        return value[0]

    return run


@pytest.mark.parametrize(("shape", "dtype", "channels"), [((7,), "u1", 4), ((5, 3), "f2", 2), ((4, 3, 2), "i4", 1)])
def test_copies_in_and_out(device, stream, read, shape, dtype, channels):
    values = np.arange(np.prod(shape) * channels).astype(dtype)
    with device.create_opaque_array({"shape": shape, "format": np.dtype(dtype), "num_channels": channels}) as array:
        assert (array.shape, array.format, array.num_channels) == (shape, values.dtype.name, channels)
        assert (array.size_bytes, array.element_bytes, array.device) == (
            values.nbytes,
            values.itemsize * channels,
            device,
        )
        array.copy_from(values, stream=stream)
        buffer = array.copy_to(device.allocate(values.nbytes, stream=stream), stream=stream)
        np.testing.assert_array_equal(read(buffer, dtype), values)
        buffer.fill(0, stream=stream)
        array.copy_from(buffer, stream=stream)
        array.copy_to(values, stream=stream)
        stream.sync()
        assert not values.any()
    assert array.is_closed and array.handle == 0


def test_levels_outlive_their_mipmap(device, stream):
    mipmap = device.create_mipmapped_array({"shape": (8, 2), "format": "float32", "num_channels": 1, "num_levels": 4})
    levels = [mipmap.get_level(i) for i in range(mipmap.num_levels)]
    assert [level.shape for level in levels] == [(8, 2), (4, 1), (2, 1), (1, 1)]
    with pytest.raises(ValueError, match="num_levels"):
        mipmap.get_level(4)
    mipmap.close()
    levels[2].copy_from(np.float32([3, 4]), stream=stream)
    out = levels[2].copy_to(np.zeros(2, np.float32), stream=stream)
    stream.sync()
    assert out.tolist() == [3, 4]


def test_bad_arguments(device, stream, array_of):
    array, buffer = array_of(np.zeros(4, np.float32)), device.allocate(64, stream=stream)
    plain, floats = ResourceDescriptor.from_opaque_array(array), {"format": "float32", "num_channels": 1}
    texture = device.create_texture_object
    for call, error, text in [
        (lambda: OpaqueArrayOptions((4,), np.float64, 1), ValueError, "format"),
        (lambda: OpaqueArrayOptions((4,), "uint8", 3), ValueError, "num_channels"),
        (lambda: OpaqueArrayOptions((4, 0), "uint8", 1), ValueError, "shape"),
        (lambda: array.copy_from(b"short", stream=stream), ValueError, "smaller"),
        (lambda: array.copy_to(bytes(16), stream=stream), ValueError, "read-only"),
        (lambda: array.copy_from(np.zeros(8, np.float32)[::2], stream=stream), ValueError, "contiguous"),
        (lambda: ResourceDescriptor.from_opaque_array(buffer), TypeError, "OpaqueArray"),
        (lambda: ResourceDescriptor.from_linear(buffer, size_bytes=68, **floats), ValueError, "exceeds"),
        (lambda: ResourceDescriptor.from_linear(buffer, size_bytes=6, **floats), ValueError, "multiple"),
        (
            lambda: ResourceDescriptor.from_pitch2d(buffer, width=9, height=1, pitch_bytes=32, **floats),
            ValueError,
            "row",
        ),
        (lambda: device.create_surface_object(resource=plain), ValueError, "is_surface_load_store"),
        (lambda: texture(resource=array), TypeError, "ResourceDescriptor"),
        (lambda: texture(resource=plain, options={"address_mode": "repeat"}), ValueError, "address_mode"),
        (lambda: texture(resource=plain, options={"border_color": (1, 2)}), ValueError, "border_color"),
    ]:
        with pytest.raises(error, match=text):
            call()
    array.close()
    with pytest.raises(RuntimeError, match="closed"):
        texture(resource=plain)


def test_a_texture_passes_as_its_handle(device, stream, kernel, pinned, array_of):
    resource = ResourceDescriptor.from_opaque_array(array_of(np.zeros(4, np.float32)))
    texture, (out, value) = device.create_texture_object(resource=resource), pinned([0], np.uint64)
    core.launch(stream, ONE, kernel("cudaTextureObject_t t, unsigned long long* out", "*out = t;"), texture, out)
    stream.sync()
    assert value[0] == texture.handle != 0
    assert (texture.resource, texture.options) == (resource, TextureObjectOptions())
    assert (resource.kind, resource.format, resource.width) == ("array", None, None)


@pytest.mark.parametrize(
    ("options", "place", "expected"),
    [
        ({}, "1.5f, 1.5f", 50),
        ({}, "9.f, -3.f", 30),
        ({"filter_mode": "linear"}, "1.f, 1.f", 25),
        ({"address_mode": "border", "border_color": (7, 0, 0, 0)}, "9.f, 0.5f", 7),
        ({"address_mode": ("wrap", "clamp"), "normalized_coords": True}, "1.375f, 3.f", 50),
    ],
)
def test_sampling(device, array_of, sample, options, place, expected):
    array = array_of(np.arange(0, 80, 10, np.float32).reshape(2, 4))
    texture = device.create_texture_object(resource=ResourceDescriptor.from_opaque_array(array), options=options)
    array.close()
    gc.collect()
    assert sample(texture, f"tex2D<float>(t, {place})") == expected


def test_textures_over_buffers(device, stream, pinned, sample):
    buffer = pinned(np.arange(128), np.uint8)[0].copy_to(device.allocate(128, stream=stream), stream=stream)
    bytes_ = {"format": np.uint8, "num_channels": 1}
    row = device.create_texture_object(resource=ResourceDescriptor.from_linear(buffer, **bytes_))
    assert sample(row.handle, "tex1Dfetch<unsigned char>(t, 77)") == 77
    image = ResourceDescriptor.from_pitch2d(buffer, width=20, height=2, pitch_bytes=64, **bytes_)
    scaled = device.create_texture_object(resource=image, options={"read_mode": "normalized_float"})
    assert sample(scaled, "tex2D<float>(t, 3.5f, 1.5f)") == pytest.approx(67 / 255)


def test_sampling_a_level(device, stream, sample):
    mipmap = device.create_mipmapped_array({"shape": (2, 2), "format": "float32", "num_channels": 1, "num_levels": 2})
    for level in range(2):
        mipmap.get_level(level).copy_from(np.full(4, 5 + level, np.float32), stream=stream)
    options = TextureObjectOptions(normalized_coords=True, max_mipmap_level_clamp=1)
    texture = device.create_texture_object(resource=ResourceDescriptor.from_mipmapped_array(mipmap), options=options)
    assert [sample(texture, f"tex2DLod<float>(t, .5f, .5f, {level}.f)") for level in range(2)] == [5, 6]


def test_a_kernel_writes_a_surface(device, stream, kernel, array_of):
    values = np.zeros((2, 4), np.int32)
    array = array_of(values, is_surface_load_store=True)
    surface = device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array))
    write = kernel(
        "cudaSurfaceObject_t s", "int x = threadIdx.x, y = threadIdx.y; surf2Dwrite(4 * y + x, s, 4 * x, y);"
    )
    core.launch(stream, core.LaunchConfig(grid=1, block=(4, 2)), write, surface)
    array.copy_to(values, stream=stream)
    stream.sync()
    assert values.ravel().tolist() == list(range(8))


@pytest.mark.parametrize(
    ("mode", "padding"), [("wrap", "wrap"), ("clamp", "edge"), ("mirror", "symmetric"), ("border", "constant")]
)
def test_filtering_across_the_edges_of_a_volume(device, stream, kernel, pinned, array_of, mode, padding):
    volume = np.random.default_rng(0).integers(0, 64, (2, 4, 8)).astype(np.float16)
    options = {"address_mode": mode, "normalized_coords": True, "filter_mode": "linear"}
    resource = ResourceDescriptor.from_opaque_array(array_of(volume))
    texture = device.create_texture_object(resource=resource, options=options)
    expected = np.pad(volume.astype(np.float32), 2, padding)
    for _ in range(3):  # A corner between texels has the mean of the eight around it.
        expected = np.moveaxis(expected[1:] + expected[:-1], 0, 2) / 2
    out, values = pinned(np.zeros_like(expected, order="C"))
    corners = kernel(
        "cudaTextureObject_t t, float* out",
        "int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;"
        "out[x + 11 * (y + 7 * z)] = tex3D<float>(t, (x - 1) / 8.f, (y - 1) / 4.f, (z - 1) / 2.f);",
    )
    core.launch(stream, core.LaunchConfig(grid=1, block=expected.shape[::-1]), corners, texture, out)
    stream.sync()
    np.testing.assert_allclose(values, expected, atol=0.05)


@pytest.mark.cpu  # A GPU wants an array that was made for gathering.
def test_gathering_takes_four_neighbours(device, array_of, sample):
    texture = device.create_texture_object(
        resource=ResourceDescriptor.from_opaque_array(array_of(np.float32([[1, 2], [3, 4]])))
    )
    assert [sample(texture, f"tex2Dgather<float4>(t, 1.f, 1.f).{name}") for name in "xyzw"] == [3, 4, 2, 1]


def test_a_surface_is_read_beyond_its_edge(device, array_of, sample):
    array = array_of(np.int16([[1, -2], [3, 4]]), is_surface_load_store=True)
    surface = device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array))
    assert [sample(surface, f"surf2Dread<short>(t, 8, -1, cudaBoundaryMode{m})") for m in ("Clamp", "Zero")] == [-2, 0]


@pytest.mark.cpu
def test_the_cpu_device_reports_misuse(device, array_of, sample):
    resource = ResourceDescriptor.from_opaque_array(array_of(np.zeros((2, 2), np.int32), is_surface_load_store=True))
    surface, texture = device.create_surface_object(resource=resource), device.create_texture_object(resource=resource)
    stale = texture.handle
    texture.close()
    for handle, expression, text in [
        (surface, "surf2Dread<int>(t, 8, 1)", "out-of-bounds read of 4 bytes at byte 8 of row 1"),
        (surface, "surf2Dread<int>(t, 1, 1)", "misaligned"),
        (surface, "surf2DLayeredread<int>(t, 0, 0, 0)", "has no layers"),
        (stale, "tex2D<int>(t, 0, 0)", "no texture object, or one that has been destroyed"),
    ]:
        with pytest.raises(Exception, match=text):
            sample(handle, expression)
