"""Input far beyond real use is refused clearly, and users' names and strings stay text."""

import numpy as np
import pytest
from cupola import cuda, errors, types

pytestmark = [pytest.mark.filterwarnings("ignore::cupola.errors.NumbaWarning"), pytest.mark.timeout(60)]
REFUSALS = (errors.NumbaError, TypeError, ValueError)
LIMIT = r"at most|limit|too (deep|large|many|long)|more than|exceed"


def define(source):
    scope = {"cuda": cuda}
    exec(source, scope)
    return scope["kernel"]


def nested(depth, copies=1):
    value = 1
    for _ in range(depth):
        value = (value,) * copies
    return value


@pytest.mark.parametrize("value", [(1.0,) * 100_000, (1.0,) * 5000, nested(5000), nested(40, 2)], ids=range(4))
def test_huge_arguments(value):
    with pytest.raises(REFUSALS, match=LIMIT):
        cuda.jit(lambda argument: None)[1, 1](value)


@pytest.mark.parametrize("value", [nested(5000), nested(40, 2)], ids=["deep", "wide"])
def test_huge_constants(value):
    def kernel(out):
        out[0] = len(value)

    with pytest.raises(REFUSALS, match=LIMIT):
        cuda.jit(kernel)[1, 1](cuda.device_array(1))


SOURCES = {
    "a type that grows in a loop": "def kernel(x):\n for _ in range(x):\n  x = (x,)",
    "a type that doubles": "def kernel(x):\n" + " x = (x, x)\n" * 60,
    "a type that grows in recursion": "@cuda.jit(device=True)\ndef f(x): return f((x,))\ndef kernel(x): f(x)",
    "a chain of calls": "f0 = cuda.jit(lambda x: x, device=True)\n"
    + "".join(f"f{i + 1} = cuda.jit(lambda x: f{i}(x), device=True)\n" for i in range(20_000))
    + "def kernel(x): f20000(x)",
}


@pytest.mark.parametrize("name", SOURCES)
def test_runaway_compilation(name):
    with pytest.raises(REFUSALS, match=LIMIT + "|unify"):
        cuda.compile_ptx(define(SOURCES[name]), (types.int64,))


@pytest.mark.parametrize(
    "name", ['a"b\\', "x;\n}\n.entry y(){", "../../up", "%s%n", "größe", "", "n" * 300], ids=range(7)
)
@pytest.mark.parametrize("options", [{"lineinfo": True}, {"debug": True, "opt": False}], ids=["lineinfo", "debug"])
def test_names_stay_text(name, options):
    def kernel(out):
        out[0] = 7

    kernel.__name__ = kernel.__qualname__ = name
    kernel.__code__ = kernel.__code__.replace(co_name=name, co_qualname=name, co_filename=name)
    out = cuda.device_array(1)
    cuda.jit(kernel, **options)[1, 1](out)
    assert out[0] == 7


def test_printed_strings_stay_text(run_python):
    text = '100%s %n %d "quoted" \\ */ é'
    script = f"""
        from cupola import cuda
        cuda.jit(lambda: print({text!r}, 1))[1, 1]()
        cuda.synchronize()
    """
    assert run_python(script=script).stdout == text + " 1\n"


def test_field_names_stay_text():
    name = 'a"; }\n%0'

    @cuda.jit
    def kernel(records):
        records[0][name] = 7

    records = np.zeros(1, [(name, "i4")])
    kernel[1, 1](records)
    assert records[name][0] == 7
