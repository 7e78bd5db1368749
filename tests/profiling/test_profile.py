import collections
import io
import itertools
import json
import threading
import uuid

import numpy as np
import pytest
from cupola import core, cuda


@cuda.jit
def double(a):
    i = cuda.grid(1)
    if i < a.size:
        a[i] *= 2


@cuda.jit
def spin(a, rounds):
    x = a[0]
    for _ in range(rounds):
        x = x * 0.999 + 1
    a[0] = x


def on_device(profile):
    return [(each.kind, each.name, each.bytes) for each in profile.records if each.device is not None]


def calls(profile, kind):
    return {each.name: each.calls for each in profile.totals if each.kind == kind}


@pytest.fixture
def array():
    made = cuda.to_device(np.ones(64))
    double[1, 64](made)
    return made


@pytest.fixture
def device():
    core.Device().set_current()
    return core.Device()


def test_kernels_and_copies(array, capsys):
    host = np.ones(100)
    with cuda.profile() as profile:
        double[2, 50](host)
        for _ in range(40):
            double[1, 64](array)
        array[::2].copy_to_host()
        array[:8] = array[8:16]
        cuda.driver.device_memset(array, 0, 24)
    double[1, 64](array)
    assert on_device(profile) == [
        ("copy", "host to device", 800),
        ("kernel", "double", 0),
        ("copy", "device to host", 800),
        *[("kernel", "double", 0)] * 40,
        ("copy", "device to host", 256),
        ("copy", "device to device", 64),
        ("fill", "fill", 24),
    ]
    launches = [each for each in profile.records if each.kind == "kernel"]
    assert launches[0][7:] == ((2, 1, 1), (50, 1, 1), 0, 0, threading.get_native_id())
    assert all(0 < each.queued <= each.start for each in launches)
    (total,) = (each for each in profile.totals if each.kind == "kernel")
    assert total.duration == pytest.approx(sum(each.duration for each in launches))
    assert total.longest == max(each.duration for each in launches)
    printed = capsys.readouterr().out
    assert printed == f"{profile}\n" and ["double", "41"] in [line.split()[:2] for line in printed.splitlines()]
    assert profile.records[-1] == profile.records[-2:][1] and (host == 2).all()


def test_times_lie_between_the_programs_own_events(array):
    stream, events = cuda.stream(), [cuda.event() for _ in range(2)]
    spin[1, 1](array, 1)
    with cuda.profile(quiet=True) as profile:
        events[0].record(stream)
        spin[1, 1, stream](array, 5_000_000)
        events[1].record(stream)
        spin[1, 1, stream](array, 1)
    long, short = (each for each in profile.records if each.kind == "kernel")
    events[1].synchronize()
    assert short.duration < long.duration <= events[0].elapsed_time(events[1]) / 1000 + 1e-6
    assert long.stream == int(stream.handle) and short.start >= long.start + long.duration - 1e-9


def test_compilation_and_cache_hits(array):
    number = uuid.uuid4().int % 2**40

    def größe(a):
        a[0] = number

    with cuda.profile(quiet=True) as profile:
        for _ in range(2):
            cuda.jit(größe)[1, 1](array)
        cuda.compile_ptx(größe, "void(float64[:])")
    kinds = "typing compile kernel typing cache_hit kernel typing compile".split()
    assert [each[:2] for each in profile.records] == [(kind, "größe") for kind in kinds]


def test_the_object_model(device, tmp_path):
    source = "template <class T> __global__ void fill(T* a) { *a = 1; }\ntemplate __global__ void fill(int*);"
    options = core.ProgramOptions(name="fill.cu", arch=f"sm_{device.arch}")
    cache, stream = core.utils.InMemoryProgramCache(), device.create_stream()
    with cuda.profile(quiet=True) as profile:
        codes = [core.Program(source, "c++", options).compile("cubin", cache=cache) for _ in range(2)]
        buffer, host = device.allocate(64, stream=stream), core.LegacyPinnedMemoryResource().allocate(64)
        buffer.fill(0, stream=stream)
        kernel = codes[0].get_kernel("_Z4fillIiEvPT_")
        core.launch(stream, core.LaunchConfig(grid=2, block=3), kernel, buffer)
        buffer.copy_to(host, stream=stream)
        buffer.copy_from(host, stream=stream)
    assert calls(profile, "compile") == calls(profile, "cache_hit") == {"fill.cu": 1}
    assert on_device(profile) == [
        ("fill", "fill", 64),
        ("kernel", "fill<int>", 0),
        ("copy", "device to host", 64),
        ("copy", "host to device", 64),
    ]


@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed"])
def test_a_capture_is_left_alone_and_its_launches_are_timed(device, array, mode):
    stream, other = device.create_stream(), cuda.to_device(np.zeros(1))
    double[1, 1](other)
    cuda.synchronize()
    with cuda.profile(quiet=True) as profile:
        builder = device.create_graph_builder().begin_building(mode)
        for _ in range(200):  # Enough to have events made, read and reused meanwhile.
            double[1, 1, stream](other)
        double[1, 64, builder](array)
        graph = builder.end_building().complete()
        for _ in range(3):
            graph.launch(stream)
    assert calls(profile, "kernel") == {"double": 200} and list(calls(profile, "graph").values()) == [3]
    assert array[0] == 16


def test_a_tuned_version_is_told_apart(monkeypatch):
    monkeypatch.setenv("CUPOLA_REMAP", "always")
    kernel, array = cuda.jit(double.py_func), cuda.to_device(np.ones(4096))
    with cuda.profile(quiet=True) as profile:
        for _ in range(20):
            kernel[64, 64](array)
    assert [each[1:4] for each in profile.totals if each.kind == "kernel"] == [("double", True, 20)]
    assert "double (tuned)" in str(profile) and array[0] == 2**20


def test_the_trace_has_a_track_for_each_stream_and_thread(array, tmp_path):
    streams, together = [cuda.stream() for _ in range(3)], threading.Barrier(3)

    def work(stream):
        own = cuda.to_device(np.zeros(64), stream=stream)
        for _ in range(100):
            double[1, 64, stream](own)
            double[1, 64](own)
        together.wait()

    threads = [threading.Thread(target=work, args=[stream]) for stream in streams]
    with cuda.profile(trace=tmp_path / "a.json", quiet=True) as profile:
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    profile.save(str(tmp_path / "b.json"))
    events = json.loads((tmp_path / "a.json").read_text())["traceEvents"]
    assert events == json.loads((tmp_path / "b.json").read_text())["traceEvents"]
    names = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["name"] == "thread_name"}
    tracks = collections.defaultdict(list)
    for each in events:
        if each["ph"] == "X":
            tracks[names[each["pid"], each["tid"]]].append(each)
    assert {name: len(slices) for name, slices in tracks.items()} == {
        "default stream": 300,
        **{f"stream {int(stream.handle):#x}": 101 for stream in streams},
        **{f"thread {thread.native_id}": 201 for thread in threads},
    }
    for slices in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-4 for a, b in itertools.pairwise(slices))


def test_totals_go_on_past_the_last_record(array):
    with cuda.profile(max_records=10, file=(text := io.StringIO())) as profile:
        for _ in range(300):
            double[1, 64](array)
    assert (len(profile.records), profile.dropped, calls(profile, "kernel")) == (10, 290, {"double": 300})
    assert "290 of these have no record" in text.getvalue()


def test_exceptions_and_misuse(array, tmp_path):
    with pytest.raises(KeyError), cuda.profile(trace=tmp_path / "trace.json", quiet=True) as profile:
        double[1, 64](array)
        with pytest.raises(Exception, match="block"):
            double[1, 4096](array)
        with pytest.raises(RuntimeError, match="open already"), cuda.profile():
            pass
        with pytest.raises(RuntimeError, match="has ended"):
            profile.save(tmp_path / "early.json")
        double[1, 64](array)
        raise KeyError
    assert calls(profile, "kernel") == {"double": 2} and [each.name for each in tmp_path.iterdir()] == ["trace.json"]
    with profile:
        pass
    assert not profile.records and "no kernels" in str(profile)
    with pytest.raises(FileNotFoundError, match="missing"):
        cuda.profile(tmp_path / "missing" / "trace.json")
    with pytest.raises(ValueError, match="max_records"):
        cuda.profile(max_records=-1)


@pytest.mark.cpu
def test_a_fault_is_left_for_the_programs_wait(array):
    @cuda.jit
    def overrun(a):
        a[a.size] = 0

    with cuda.profile(quiet=True) as profile:
        overrun[1, 1](array)
    assert calls(profile, "kernel") == {"overrun": 1}
    with pytest.raises(Exception, match="out-of-bounds"):
        cuda.synchronize()


def test_devices_and_a_reset(run_python, on_gpu):
    script = """
        import numpy as np
        from cupola import cuda
        from cupola.bindings import runtime

        with cuda.profile() as profile:
            cuda.to_device(np.ones(1))
            runtime.cudaDeviceReset()
            for device in cuda.gpus:
                with device:
                    cuda.to_device(np.ones(2))
        assert [(each.device, each.bytes) for each in profile.records] == [(each.id, 16) for each in cuda.gpus]
    """
    assert "1 more could not be timed" in run_python(script=script, CUPOLA_CPU_DEVICES="2").stdout
