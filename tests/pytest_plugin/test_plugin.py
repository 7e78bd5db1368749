"""The pytest plug-in, in sessions of its own. With CUPOLA_DEVICE=gpu, the tests for the CPU device go to a child."""

import sys
import textwrap
import tomllib
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from cupola.pytest_plugin.devices import has_gpu

pytest_plugins = ["pytester"]

KERNELS = """
import os, warnings
import numpy as np, pytest
from cupola import cuda

cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0

@cuda.jit
def store(a, i):
    a[i] = 1

@cuda.jit
def speak():
    print("a kernel speaks")

@cuda.jit
def assign(a, b):
    a[:] = b

@cuda.jit
def race(out):
    shared = cuda.shared.array(1, np.int32)
    shared[0] = cuda.threadIdx.x
    out[cuda.threadIdx.x] = shared[0]

def note(text):
    with open("notes", "a") as file:
        print(text, file=file)
"""


@pytest.fixture
def session(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("CUPOLA_CPU_CHECKS", raising=False)

    def run(source, *arguments, device="cpu", header=KERNELS):
        monkeypatch.setenv("CUPOLA_DEVICE", device)
        pytester.makepyfile(test_it=header + textwrap.dedent(source))
        return pytester.runpytest_subprocess("-p", "cupola.pytest_plugin", "-rA", *arguments, timeout=200)

    return run


def outcomes(result):
    lines = [line.split() for line in result.outlines if line.startswith(("PASSED", "FAILED", "ERROR ", "XFAIL"))]
    return {words[1].partition("::")[2]: words[0] for words in lines}


def notes(pytester):
    return (pytester.path / "notes").read_text().splitlines()


def test_other_projects_import_nothing_more(session):
    source = """
        import sys, pytest

        @pytest.fixture
        def device():
            return "theirs"

        @pytest.mark.gpu
        def test_theirs(device):
            assert device == "theirs"

        def test_imports():
            ours = {name for name in sys.modules if name.startswith("cupola.") and "pytest_plugin" not in name}
            assert not ours and "numpy" not in sys.modules and "libcuda" not in open("/proc/self/maps").read()
    """
    session(source, header="").assert_outcomes(passed=2)


def test_the_entry_point_loads_it_once(pytester, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["pytest11"].items()
    about = pytester.mkdir("cupola-0.dist-info")
    (about / "METADATA").write_text("Name: cupola\nVersion: 0\n")
    (about / "entry_points.txt").write_text(f"[pytest11]\n{name} = {module}\n")
    (about / "RECORD").write_text("cupola/__init__.py,,\n")
    pytester.makepyfile("def test_it(cupola_device): pass")
    program = "import cupola, pytest, sys; sys.exit(pytest.main(['--cupola-devices=cpu', *sys.argv[1:]]))"
    strict = "-Werror::pytest.PytestAssertRewriteWarning"
    for arguments in ([strict], [strict, "-p", module]):
        pytester.run(sys.executable, "-c", program, *arguments).assert_outcomes(passed=1)


@pytest.mark.parametrize("parent", ["cpu", "gpu"])
def test_a_failure_fails_the_test_that_caused_it(session, parent):
    source = """
        pytestmark = pytest.mark.cupola_cpu
        array = lambda size: cuda.to_device(np.zeros(size))

        @pytest.fixture
        def before():
            store[1, 1](kept := array(4), 4)
            return kept

        @pytest.fixture
        def after():
            yield
            store[1, 1](array(4), 4)

        def test_fault():
            store[1, 1, cuda.stream()](array(4), 4)

        def test_innocent():
            assert array(4)[0] == 0

        def test_exception():
            short, long = array(2), array(3)
            for _ in range(2):
                assign[1, 1](short, short)
            from cupola.core import Device
            builder = Device().create_graph_builder().begin_building()
            assign[1, 1, builder](short, long)
            builder.end_building().complete().launch(Device().create_stream())

        def test_both():
            store[1, 1](array(4), 4)
            assert 1 == 2

        def test_skipping():
            store[1, 1](array(4), 4)
            pytest.skip()

        def test_expected():
            with pytest.raises(Exception, match="out-of-bounds"):
                store[1, 1](array(4), 4)
                cuda.synchronize()

        def test_before(before): pass
        def test_after(after): pass
        def test_last():
            cuda.synchronize()
    """
    result = session(source, device=parent)
    assert outcomes(result) == {
        **dict.fromkeys(["test_innocent", "test_expected", "test_last"], "PASSED"),
        **dict.fromkeys(["test_fault", "test_exception", "test_both", "test_skipping"], "FAILED"),
        **dict.fromkeys(["test_before", "test_after"], "ERROR"),
    }
    result.stdout.fnmatch_lines(["*test_fault*", "*out-of-bounds write*", "*a[[]i] = 1*", "*ValueError*"])
    result.stdout.fnmatch_lines(["*assert 1 == 2*", "*failure on the device*", "*out-of-bounds write*"])


def test_a_fixture_may_hold_the_device_until_its_teardown(session):
    source = """
        import threading

        @pytest.fixture
        def held():
            stream, released = cuda.stream(), threading.Event()
            store[1, 1](array := cuda.device_array(1), 0)
            stream.add_callback(lambda *given: note(released.wait(20)))
            yield stream, array
            released.set()

        def test_held(held): pass

        def test_fault(held):
            store[1, 1, held[0]](held[1], 1)
    """
    session(source).assert_outcomes(passed=2, errors=1)
    assert Path("notes").read_text().split() == ["True", "True"]


def test_a_fault_at_import_is_the_modules(session, pytester):
    pytester.makepyfile(test_later="from cupola import cuda\ndef test_it(): cuda.synchronize()")
    result = session("store[1, 1](kept := cuda.device_array(4), 4)", "--continue-on-collection-errors")
    result.assert_outcomes(passed=1, errors=1)


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n2", "--dist=loadgroup"]], ids=["alone", "xdist"])
def test_a_child_reports_as_the_parent_would(session, pytester, workers):
    source = """
        pytestmark = pytest.mark.xdist_group("all")

        @pytest.fixture(scope="module")
        def array(cupola_device):
            note(f"up {cupola_device} {os.getpid()}")
            yield cuda.to_device(np.zeros(3))
            note(f"down {cupola_device} {os.getpid()}")

        @pytest.mark.parametrize("i", [0, 1, 2])
        def test_store(array, i, cupola_device, record_property, tmp_path):
            store[1, 1](array, i)
            record_property("index", np.int8(i))
            assert array[i] == 1

        def test_loud(cupola_device):
            print("the test speaks")
            speak[1, 1]()
            warnings.warn(DeprecationWarning("an old way"))
            assert [1, 2] == [1, 3]

        def test_skips(cupola_device):
            pytest.skip("not today")

        @pytest.mark.xfail
        def test_known(cupola_device):
            assert False

        @pytest.mark.cupola_gpu
        def test_gpu(cupola_device): pass

        def test_anywhere():
            assert os.environ["CUPOLA_DEVICE"] == "gpu"
    """
    pytester.makeini("[pytest]\nmarkers = xdist_group")
    selection = ["-k", "(cpu or anywhere) and not 1"]
    result = session(source, *selection, "--junitxml=out.xml", *workers, device="gpu")
    result.assert_outcomes(passed=3, failed=1, skipped=1, xfailed=1, warnings=1)
    result.stdout.fnmatch_lines(["*At index 1 diff*", "*Captured stdout call*", "the test speaks", "a kernel speaks"])
    result.stdout.fnmatch_lines(["*DeprecationWarning: an old way*", "SKIPPED*not today"])
    up, down = notes(pytester)
    assert up.startswith("up cpu") and down == up.replace("up", "down")
    report = ElementTree.parse(pytester.path / "out.xml")
    assert [each.get("value") for each in report.iter("property")] == ["0", "2"]


def test_stopping_early_and_showing_output(session, pytester):
    source = """
        @pytest.mark.cupola_cpu
        @pytest.mark.parametrize("i", range(3))
        def test_it(i):
            note(i)
            print("shown", i)
            assert i == 0
    """
    result = session(source, "-xs", "-rN", "--", "test_it.py", device="gpu")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*shown 0"])
    assert notes(pytester) == ["0", "1"]


def test_a_child_that_ends_or_hangs_is_replaced(session):
    source = """
        import time
        pytestmark = pytest.mark.cupola_cpu

        @pytest.mark.xfail
        def test_ends(): os._exit(3)

        def test_next(): pass

        @pytest.mark.timeout(1)
        def test_hangs(): time.sleep(100)

        def test_last(): pass
    """
    result = session(source, "-p", "pytest_timeout", header="import os, pytest\n", device="gpu")
    assert outcomes(result) == dict(test_ends="FAILED", test_next="PASSED", test_hangs="FAILED", test_last="PASSED")
    result.stdout.fnmatch_lines(["*The process for the cpu ended with status 3*"])


def test_fixtures_are_torn_down_on_both_sides(session, pytester):
    source = """
        import os, pytest

        @pytest.fixture(scope="module", autouse=True)
        def tracked():
            yield
            print(__name__, os.environ["CUPOLA_DEVICE"], file=open("notes", "a"), flush=True)

        def test_here(): pass

        @pytest.mark.cupola_cpu
        def test_there(): pass
    """
    pytester.makepyfile(test_other=source)
    session(source, header="", device="gpu").assert_outcomes(passed=4)
    assert notes(pytester) == ["test_it cpu", "test_it gpu", "test_other cpu", "test_other gpu"]


def test_choosing_devices(session):
    source = """
        import os, pytest

        def test_each(cupola_device):
            assert cupola_device == os.environ["CUPOLA_DEVICE"]

        @pytest.mark.cupola_gpu
        def test_gpu(): pass
    """
    result = session(source, "--cupola-devices=cpu", header="", device="gpu")
    assert outcomes(result) == {"test_each[cpu]": "PASSED"}
    result.assert_outcomes(passed=1, skipped=1)
    session(source, header="").assert_outcomes(**{"passed": 3} if has_gpu() else {"passed": 1, "skipped": 2})
    for wrong, message in [("--cupola-devices=tpu", "*not 'tpu'*"), ("--cupola-checks=all", "*strict, not 'all'*")]:
        result = session(source, wrong, header="")
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        result.stderr.fnmatch_lines([message])


def test_the_level_of_checks(session, pytester):
    source = """
        pytestmark = pytest.mark.cupola_cpu

        @pytest.mark.cupola_checks("race")
        def test_marked(): race[1, 32](cuda.device_array(32))

        def test_plain(): race[1, 32](cuda.device_array(32))

        @pytest.mark.cupola_checks("all")
        def test_wrong(): pass
    """
    pytester.makeini("[pytest]\ncupola_checks = race")
    expected = {"test_marked": "FAILED", "test_wrong": "ERROR"}
    assert outcomes(session(source, device="gpu")) == expected | {"test_plain": "FAILED"}
    assert outcomes(session(source, "--cupola-checks=memory")) == expected | {"test_plain": "PASSED"}


@pytest.mark.gpu
@pytest.mark.parametrize("parent", ["cpu", "gpu"])
def test_each_device_is_the_real_one(session, pytester, parent):
    source = """
        def test_it(cupola_device):
            store[1, 1](array := cuda.to_device(np.zeros(2)), 1)
            assert array[1] == 1
            note(cuda.get_current_device().name)
            assert ("NVIDIA" in str(cuda.get_current_device().name)) == (cupola_device == "gpu")
    """
    session(source, device=parent).assert_outcomes(passed=2)
    assert len(set(notes(pytester))) == 2


@pytest.mark.gpu
@pytest.mark.parametrize("parent", ["cpu", "gpu"])
def test_tests_go_on_after_a_fault_on_the_gpu(session, parent):
    source = """
        @pytest.mark.cupola_gpu
        def test_fault():
            store[1, 1](cuda.device_array(4), 2**29)

        @pytest.mark.cupola_gpu
        def test_next():
            assert cuda.to_device(np.ones(1))[0] == 1

        def test_unmarked():
            assert cuda.to_device(np.ones(1))[0] == 1
    """
    expected = {"test_fault": "FAILED", "test_next": "PASSED", "test_unmarked": "PASSED"}
    assert outcomes(session(source, device=parent)) == expected
