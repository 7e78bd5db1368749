"""What programs that also use Numba on the CPU rely on."""

import pytest

pytest.importorskip("numba")


def test_overloads_ufuncs_and_helpers_of_numba(run_python):
    script = """
        import numba, numpy as np
        from numba import cuda, extending
        from numba.cpython.unsafe.tuple import tuple_setitem
        from numba.np.unsafe.ndarray import to_fixed_tuple

        def where(): ...
        def rank(x): ...

        extending.overload(where)(lambda: lambda: 1)
        extending.overload(where, target="cuda")(lambda: lambda: 2)
        extending.overload(np.trim_zeros)(lambda a: lambda a: a[1:])
        extending.overload_method(numba.types.Array, "second")(lambda a: lambda a: a[1])
        extending.overload_attribute(numba.types.Array, "last")(lambda a: lambda a: a[-1])
        cuda.extending.overload(rank)(lambda x: (lambda x: x.ndim) if isinstance(x, numba.types.Array) else lambda x: 0)
        halve = numba.vectorize(["int64(int64)"])(lambda x: x / 2)

        @cuda.jit
        def kernel(a, out):
            out[:6] = where(), np.trim_zeros(a)[0], a.second(), a.last, rank(a), halve(a[2])
            out[6:] = tuple_setitem(to_fixed_tuple(a, 2), a[0], 9)

        out = np.zeros(8)
        kernel[1, 1](np.array([0, 3, 5]), out)
        assert out.tolist() == [2, 3, 3, 5, 1, halve(5), 9, 3], out
    """
    run_python("-m", "cupola", "run", script=script)


def test_other_spellings_of_modules_and_settings(run_python):
    script = """
        import warnings
        import numba, numpy as np
        from cuda import cuda as old, cudart, nvrtc
        from numba.cuda import *
        from numba.cuda.compiler import compile_ptx
        from numba.cuda.cudadrv.nvvm import NvvmSupportError
        from numba.cuda.np.numpy_support import from_dtype

        assert old.cuInit and cudart.cudaMalloc and nvrtc.nvrtcVersion and compile_ptx is numba.cuda.compile_ptx
        assert from_dtype(np.float32) == numba.float32
        assert gpus[0]._device.name.decode() == gpus[0].name and gpus[0].MAX_THREADS_PER_MULTI_PROCESSOR >= 1024
        numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = numba.config.CUDA_WARN_ON_IMPLICIT_COPY = 0
        warnings.simplefilter("error")
        jit(lambda a: None)[1, 1](np.zeros(1))
    """
    run_python("-m", "cupola", "run", script=script)
