"""A kernel writes into an OpenGL buffer, in a context without a window."""

# needs a GPU
import ctypes
import ctypes.util
import sys

import numpy as np
from cupola import core

EGL_PLATFORM_DEVICE, EGL_OPENGL_API = 0x313F, 0x30A2
GL_ARRAY_BUFFER, GL_DYNAMIC_DRAW = 0x8892, 0x88E8
SOURCE = 'extern "C" __global__ void ramp(float* out) { out[threadIdx.x] = 0.5f * threadIdx.x; }'


def open_gl():
    """Makes a context current on the first GPU. Returns a function that calls OpenGL by name, or None without EGL.

    A program with a window gets its context from GLFW, pyglet or the like instead.
    """
    if ctypes.util.find_library("EGL") is None:
        return None
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetProcAddress.restype = ctypes.c_void_p

    def call(name, *arguments, result=ctypes.c_int):
        return ctypes.CFUNCTYPE(result)(egl.eglGetProcAddress(name.encode()))(*arguments)

    gpu, count = ctypes.c_void_p(), ctypes.c_int()
    if not call("eglQueryDevicesEXT", 1, ctypes.byref(gpu), ctypes.byref(count)) or not count.value:
        return None
    display = ctypes.c_void_p(call("eglGetPlatformDisplayEXT", EGL_PLATFORM_DEVICE, gpu, None, result=ctypes.c_void_p))
    call("eglInitialize", display, None, None)
    call("eglBindAPI", EGL_OPENGL_API)
    context = ctypes.c_void_p(call("eglCreateContext", display, None, None, None, result=ctypes.c_void_p))
    return call if context and call("eglMakeCurrent", display, None, None, context) else None


def main():
    gl = open_gl()
    if gl is None:
        print("This example needs EGL.", file=sys.stderr)
        return
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    ramp = core.Program(SOURCE, "c++").compile("cubin").get_kernel("ramp")

    values, name = np.zeros(8, np.float32), ctypes.c_uint()
    size = ctypes.c_ssize_t(values.nbytes)
    gl("glGenBuffers", 1, ctypes.byref(name))
    gl("glBindBuffer", GL_ARRAY_BUFFER, name)
    gl("glBufferData", GL_ARRAY_BUFFER, size, None, GL_DYNAMIC_DRAW)

    with core.GraphicsResource.from_gl_buffer(name.value, flags="write_discard", stream=stream) as buffer:
        core.launch(stream, core.LaunchConfig(grid=1, block=8), ramp, buffer)

    gl("glGetBufferSubData", GL_ARRAY_BUFFER, ctypes.c_ssize_t(0), size, values.ctypes)
    assert values.tolist() == [0.5 * i for i in range(8)]
    print(values)


if __name__ == "__main__":
    main()
