"""GraphicsResource against a real OpenGL context, which the example knows how to make."""

import ctypes
import runpy
from pathlib import Path

import numpy as np
import pytest
from cupola import core
from cupola.core import GraphicsResource
from cupola.core.texture import ResourceDescriptor

GL_ARRAY_BUFFER, GL_DYNAMIC_DRAW = 0x8892, 0x88E8
GL_TEXTURE_2D, GL_R32F, GL_RED, GL_FLOAT = 0xDE1, 0x822E, 0x1903, 0x1406
VALUES = np.arange(8, dtype=np.float32)
SIZE = ctypes.c_ssize_t(VALUES.nbytes)
EIGHT = core.LaunchConfig(grid=1, block=8)


@pytest.fixture(scope="module")
def gl():
    call = runpy.run_path(str(Path(__file__).parents[2] / "examples/graphics.py"))["open_gl"]()
    if call is None:
        pytest.skip("needs EGL")
    return call


@pytest.fixture
def gl_buffer(gl, device):
    name = ctypes.c_uint()
    gl("glGenBuffers", 1, ctypes.byref(name))
    gl("glBindBuffer", GL_ARRAY_BUFFER, name)
    gl("glBufferData", GL_ARRAY_BUFFER, SIZE, VALUES.ctypes, GL_DYNAMIC_DRAW)
    return name.value


@pytest.mark.gpu
def test_a_kernel_changes_a_buffer(gl, gl_buffer, kernel, stream):
    with GraphicsResource.from_gl_buffer(gl_buffer) as resource:
        with resource.map(stream=stream) as buffer:
            assert resource.is_mapped and buffer.size >= VALUES.nbytes and isinstance(buffer, core.Buffer)
            view = core.utils.StridedMemoryView.from_buffer(buffer, shape=(8,), dtype=np.float32)
            core.launch(stream, EIGHT, kernel("float* p", "p[threadIdx.x] *= 2;"), view.ptr)
        assert not resource.is_mapped and buffer.is_closed
    assert resource.is_closed and int(resource.handle) == 0
    result = np.zeros_like(VALUES)
    gl("glGetBufferSubData", GL_ARRAY_BUFFER, ctypes.c_ssize_t(0), SIZE, result.ctypes)
    np.testing.assert_array_equal(result, 2 * VALUES)


@pytest.mark.gpu
def test_the_states_of_a_mapping(gl_buffer, stream, device):
    resource = GraphicsResource.from_gl_buffer(gl_buffer, flags=["read_only"])
    with pytest.raises(RuntimeError, match="not mapped"):
        resource.unmap()
    first = resource.map(stream=stream)
    with pytest.raises(RuntimeError, match="already mapped"):
        resource.map(stream=stream)
    resource.unmap(stream=device.create_stream())
    second = resource.map(stream=stream)
    first.close()
    assert first.is_closed and resource.is_mapped
    resource.close()
    assert second.is_closed and not resource.is_mapped
    with pytest.raises(RuntimeError, match="closed"):
        resource.map(stream=stream)
    with pytest.raises(core.CUDAError):
        GraphicsResource.from_gl_buffer(gl_buffer + 1000)


@pytest.mark.gpu
def test_a_kernel_changes_an_image(gl, device, kernel, stream):
    name = ctypes.c_uint()
    gl("glGenTextures", 1, ctypes.byref(name))
    gl("glBindTexture", GL_TEXTURE_2D, name)
    gl("glTexImage2D", GL_TEXTURE_2D, 0, GL_R32F, 8, 1, 0, GL_RED, GL_FLOAT, VALUES.ctypes)
    negate = kernel(
        "cudaSurfaceObject_t s", "int x = 4 * threadIdx.x; surf2Dwrite(-surf2Dread<float>(s, x, 0), s, x, 0);"
    )
    with GraphicsResource.from_gl_image(name.value, GL_TEXTURE_2D, flags="surface_load_store") as resource:
        with pytest.raises(core.CUDAError, match="NOT_MAPPED_AS_POINTER"):
            resource.map(stream=stream)
        with resource.map_array(stream=stream) as array:
            assert (array.shape, array.format) == ((8, 1), "float32")
            with device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array)) as surface:
                core.launch(stream, EIGHT, negate, surface)
    result = np.zeros_like(VALUES)
    gl("glGetTexImage", GL_TEXTURE_2D, 0, GL_RED, GL_FLOAT, result.ctypes)
    np.testing.assert_array_equal(result, -VALUES)


def test_bad_arguments(device):
    with pytest.raises(ValueError, match="register flag"):
        GraphicsResource.from_gl_buffer(1, flags="writable")
    with pytest.raises(RuntimeError, match="from_gl_buffer"):
        GraphicsResource()


@pytest.mark.cpu
def test_the_cpu_device_has_no_opengl(device):
    with pytest.raises(core.CUDAError, match="cuGraphicsGLRegisterBuffer.*CPU device"):
        GraphicsResource.from_gl_buffer(1)
