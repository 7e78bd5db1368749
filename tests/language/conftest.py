import copy
import itertools

import numpy as np
import pytest
from cupola import cuda, errors, typeof, types
from cupola.extending import overload


def _return_type(function, argtypes):
    from cupola.compiler import lower

    return lower(function, argtypes, convention="c_device").return_type


@pytest.fixture
def return_type():
    """The type that a device function returns for the given argument types."""
    return lambda function, *argtypes: _return_type(function, argtypes)


@pytest.fixture
def evaluate():
    """Call a function once in a kernel, and give its result: a number, or a tuple of them."""

    def run(function, *args, **options):
        result = _return_type(function, [typeof(each) for each in args])
        members = list(result.types) if isinstance(result, types.BaseTuple) else [result]
        out = np.zeros(1, [(f"f{i}", types.as_dtype(member)) for i, member in enumerate(members)])
        device = cuda.jit(function, device=True)
        several = isinstance(result, types.BaseTuple)

        @cuda.jit(**options)
        def kernel(out, *args):
            value = device(*args)
            out[0] = value if several else (value,)

        kernel[1, 1](out, *args)
        return tuple(out[0]) if several else out[0][0]

    return run


def _numbers(value):
    if isinstance(value, (tuple, list)):
        return [number for member in value for number in _numbers(member)]
    return [] if value is None else [*np.shape(value), *np.ravel(value)]


def _write(out, count, value): ...


@overload(_write)
def _choose_write(out, count, value):
    def members(out, count, value):
        for member in value:
            count = _write(out, count, member)
        return count

    def array(out, count, value):
        count = _write(out, count, value.shape)
        for item in value.flat:
            count = _write(out, count, item)
        return count

    def number(out, count, value):
        if value is not None:
            out[count] = value
        return count + (value is not None)

    return members if isinstance(value, types.BaseTuple) else array if isinstance(value, types.Array) else number


@pytest.fixture
def agrees():
    """Check that a function gives the same in a kernel as in Python, and does the same to its arrays."""

    def run(function, *args):
        device = cuda.jit(function, device=True)

        @cuda.jit
        def kernel(out, *args):
            out[0] = _write(out, 1, device(*args))

        ours, theirs, out = copy.deepcopy(args), copy.deepcopy(args), np.zeros(512, np.complex128)
        kernel[1, 1](out, *ours)
        with np.errstate(all="ignore"):
            expected = np.array(_numbers(function(*theirs)), np.complex128)
        np.testing.assert_allclose(out[1 : int(out[0].real)], expected, rtol=1e-13)
        np.testing.assert_equal(ours, theirs)

    return run


@pytest.fixture
def tabulate():
    """Apply a function in a kernel to every combination of the items of some arrays. Gives the results and inputs."""

    def run(function, *columns, **options):
        rows = list(itertools.product(*columns))
        inputs = tuple(np.array([row[i] for row in rows], column.dtype) for i, column in enumerate(columns))
        result = _return_type(function, [typeof(column[0]) for column in columns])
        out = np.zeros(len(rows), types.as_dtype(result))
        device = cuda.jit(function, device=True)

        @cuda.jit(**options)
        def kernel(out, inputs):
            i = cuda.grid(1)
            if i < out.size:
                out[i] = device(inputs[0][i]) if len(inputs) == 1 else device(inputs[0][i], inputs[1][i])

        kernel.forall(len(rows))(out, inputs)
        return out, *inputs

    return run


@pytest.fixture
def refusal():
    """The message with which a device function fails to compile."""

    def run(function, *argtypes):
        with pytest.raises(errors.TypingError) as caught:
            _return_type(function, argtypes)
        return str(caught.value)

    return run
