"""The bugs that the CPU device reports, and the PTX that it refuses."""

import re

import numpy as np
import pytest

pytestmark = pytest.mark.cpu

# A comment names each line that a report must quote.
SOURCE = r"""
#define KERNEL extern "C" __global__ void
__device__ __forceinline__ int fetch(const int* p, int i) {
  return p[i];  // inlined
}
__device__ __noinline__ int forever(volatile int* p) { return *p != 0 ? 1 : forever(p) / (*p + 2) + *p; }
__device__ int global_cells[4];
__constant__ int constants[4];

KERNEL fine(int* out, int n) { out[threadIdx.x] = n; }
KERNEL overrun(int* out, int n) {
  out[int(blockIdx.x * 8 + threadIdx.x) + n] = 1;  // overrun
}
KERNEL through_callee(int* out, int n) {
  out[0] = fetch(out, n);  // through_callee
}
KERNEL null(int* out, int n) {
  atomicAdd((int*)(size_t)n, 1);  // null
}
KERNEL misaligned(int* out, int n) {
  *(int*)((char*)out + n) = 1;  // misaligned
}
KERNEL shared(int* out, int n) {
  __shared__ int first[8], second[8];
  second[threadIdx.x] = 0;
  first[threadIdx.x + n] = 1;  // shared
  __syncthreads();
  out[0] = first[1] + second[1];
}
KERNEL dynamic(int* out, int n) {
  extern __shared__ int cells[];
  out[0] = cells[n];  // dynamic
}
KERNEL local(int* out, int n) {
  int cells[8] = {};
  cells[out[1]] = 1;
  out[0] = cells[n];  // local
}
KERNEL next_local(int* out, int n) {
  int before[8] = {}, cells[8] = {}, after[8] = {};
  before[out[1]] = after[out[2]] = 1;
  cells[n] = 2;  // next_local
  out[0] = before[out[3]] + cells[out[4]] + after[out[5]];
}
__device__ __noinline__ int fetch_apart(const int* p, int i) {
  return p[i];  // passed_local
}
KERNEL passed_local(int* out, int n) {
  int cells[8] = {n};
  out[0] = fetch_apart(cells, n);
}
KERNEL next_shared(volatile int* out, int n) {
  __shared__ int first[8], second[8];
  out[0] = second - first;
  first[out[0]] = 1;  // next_shared
  __syncthreads();
  out[0] = first[n] + second[n];
}
KERNEL global(int* out, int n) {
  global_cells[n] = 1;  // global
}
KERNEL constant(int* out, int n) {
  out[0] = constants[n];  // constant
}
KERNEL freed(int* out, int n) {
  volatile int* p = (int*)malloc(64);
  for (int i = 0; i < n; ++i) {
    p[3] = i;  // freed
    if (i == 0) free((void*)p);
  }
}
KERNEL bad_free(int* out, int n) {
  free(out);  // bad_free
}
KERNEL bad_string(int* out, int n) {
  printf("%s", (char*)(size_t)n);  // bad_string
}
KERNEL bad_call(int* out, int n) {
  ((void (*)())out)();  // bad_call
}
KERNEL trap(int* out, int n) {
  __trap();  // trap
}
KERNEL asserts(int* out, int n) {
  assert(n < 0);  // asserts
}
KERNEL overflow(int* out, int n) { out[0] = forever(out); }
KERNEL skipped(int* out, int n) {
  if (threadIdx.x < n) __syncthreads();  // skipped
  out[threadIdx.x] = 1;
}
KERNEL idle(int* out, int n) {
  out[threadIdx.x] = 1;
  if (threadIdx.x < n) __syncthreads();  // idle
}
KERNEL early(int* out, int n) {
  if (threadIdx.x >= n) return;
  __syncthreads();  // early
  out[threadIdx.x] = 1;
}
KERNEL uneven(int* out, int n) {
  for (int i = threadIdx.x; i < n; i += 8) {
    __syncthreads();  // uneven
  }
  out[threadIdx.x] = 1;
}
KERNEL apart(int* out, int n) {
  if (threadIdx.x < n) {
    out[threadIdx.x] = __syncthreads_count(1);
  } else {
    __syncthreads();  // apart
  }
}
KERNEL deadlock(int* out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = __ballot_sync(0xff, 1);  // deadlock
  __syncthreads();
}
KERNEL outsider(int* out, int n) {
  __syncwarp(n);  // outsider
}
KERNEL stuck_and_wrong(volatile int* out, int n) {
  if (blockIdx.x == 1) out[n] = 0;  // stuck_and_wrong
  while (out[0] == 0) {}
}
KERNEL race(int* out, int n) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x;  // race_write
  __syncwarp();
  out[threadIdx.x] = cells[threadIdx.x ^ n];  // race_read
}
KERNEL overwrite(int* out, int n) {
  __shared__ int cell;
  cell = threadIdx.x / n;  // overwrite
  __syncthreads();
  out[threadIdx.x] = cell + 1;
}
KERNEL swapped(int* out, int n) {
  __shared__ int cell;
  if (threadIdx.x == 0) cell = 0;
  __syncthreads();
  for (int guess = cell, seen; (seen = atomicCAS(&cell, guess, guess + n)) != guess;) guess = seen;
  __syncthreads();
  out[threadIdx.x] = cell;
}
KERNEL guarded(int* out, int n) {
  __shared__ int lock, total;
  if (threadIdx.x == 0) lock = total = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence_block();
  out[threadIdx.x] = ++total;
  __threadfence_block();
  atomicExch(&lock, 0);
}
"""


def line(label):
    return f"source.cu:{SOURCE[: SOURCE.index(f'// {label}' + chr(10))].count(chr(10)) + 1}\n"


@pytest.fixture(scope="module")
def compiled(load_cuda):
    return load_cuda(SOURCE)


@pytest.fixture
def module(compiled, each_tier, monkeypatch):
    monkeypatch.delenv("CUPOLA_CPU_CHECKS", raising=False)
    return compiled.reloaded()


def report(module, kernel, n, grid=1, block=8, **options):
    """The text of the fault. The next launch must work."""
    out = np.zeros(max(16, block), np.int32)
    with pytest.raises(Exception, match=f"in kernel {kernel}, block") as caught:
        module.launch(grid, block, out, np.int32(n), kernel=kernel, **options)
    module.launch(1, 8, out, np.int32(7), kernel="fine")
    assert out[:8].tolist() == [7] * 8
    return f"{caught.value}\n"


@pytest.mark.parametrize(
    ("kernel", "n", "cause"),
    [
        ("overrun", -2, "write of 4 bytes .* 8 bytes before the start of an allocation of 64 bytes"),
        ("null", 0, "atomic update .* null pointer"),
        ("misaligned", 2, "misaligned write of 4 bytes"),
        ("shared", 1, "just past the end of the shared array .*first"),
        ("shared", -1, "4 bytes before the start of the shared array .*first"),
        ("dynamic", 0, "dynamic shared memory of 0 bytes"),
        ("local", 9, "4 bytes past the end of a local array of 32 bytes"),
        ("next_local", 8, "just past the end of a local array of 32 bytes"),
        ("next_local", -1, "4 bytes before the start of a local array"),
        ("passed_local", 9, "4 bytes past the end of the thread's local memory"),
        ("next_shared", 0, "(past the end|before the start) of the shared array .*first"),
        ("global", 4, "just past the end of an allocation of 16 bytes"),
        ("constant", 5, "out-of-bounds read"),
        ("freed", 2, "use after free.* 12 bytes into a freed allocation of 64 bytes"),
        ("bad_free", 0, "did not come from malloc"),
        ("bad_string", 8, "null pointer"),
        ("bad_call", 0, "names no function"),
        ("trap", 0, "trapped"),
        ("asserts", 0, "Assertion `n < 0` failed"),
        ("skipped", 3, r"(?s)never reach a barrier.*thread \(3, 0, 0\) went around it.* 3 of 8"),
        ("idle", 3, "never reach a barrier"),
        ("uneven", 12, "barrier"),
        ("apart", 3, "different barriers"),
        ("deadlock", 3, "deadlock: some of the lanes 0xff"),
        ("outsider", 0x7F, "lane 7 is missing from the mask 0x7f"),
    ],
)
def test_a_fault_gives_its_cause_and_line(module, kernel, n, cause):
    text = report(module, kernel, n)
    assert re.search(cause, text), text
    assert line(kernel) in text


def test_a_fault_names_the_block_and_thread(module):
    assert "block (1, 0, 0), thread (7, 0, 0)" in report(module, "overrun", 1, grid=2)


def test_a_fault_in_an_inlined_function_gives_both_lines(module):
    assert f"at {line('inlined')}  called from {line('through_callee')}" in re.sub(
        r"/\S*/", "", report(module, "through_callee", 16)
    )


def test_endless_recursion_is_a_stack_overflow(module):
    assert "stack overflow" in report(module, "overflow", 0)


def test_a_fault_stops_blocks_that_would_wait_for_ever(module):
    assert line("stuck_and_wrong") in report(module, "stuck_and_wrong", 16, grid=3)


def test_a_race_is_reported_with_both_lines_when_asked_for(module, monkeypatch):
    out = np.zeros(64, np.int32)
    module.launch(1, 64, out, np.int32(32), kernel="race")
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    text = report(module, "race", 32, block=64)
    assert "data race" in text
    assert line("race_write") in text
    assert line("race_read") in text


def test_writes_race_only_if_they_differ(module, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    module.launch(1, 8, np.zeros(8, np.int32), np.int32(8), kernel="overwrite")
    text = report(module, "overwrite", 7)
    assert "thread (7, 0, 0)" in text
    assert text.count(line("overwrite")) == 2


def test_syncwarp_and_locks_order_accesses(module, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    out = np.zeros(64, np.int32)
    module.launch(2, 64, out, np.int32(1), kernel="race")
    assert out.tolist() == [t ^ 1 for t in range(64)]
    module.launch(1, 64, out, np.int32(0), kernel="guarded")
    assert sorted(out) == list(range(1, 65))


def test_a_loop_of_swaps_may_start_with_a_plain_load(module, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    out = np.zeros(64, np.int32)
    module.launch(1, 64, out, np.int32(3), kernel="swapped")
    assert (out == 3 * 64).all()


def test_strict_checks_report_an_early_return(module, monkeypatch):
    module.launch(1, 8, np.zeros(8, np.int32), np.int32(5), kernel="early")
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "strict")
    text = report(module, "early", 5)
    assert "thread (5, 0, 0) has ended" in text
    assert line("early") in text


def test_without_checks_a_skipped_barrier_acts_as_on_a_gpu(module, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "off")
    out = np.zeros(8, np.int32)
    module.launch(1, 8, out, np.int32(3), kernel="skipped")
    assert out.all()


def test_without_line_information_a_fault_gives_the_ptx_line(load_ptx):
    module = load_ptx(".entry k() {\n.reg .b32 r; .reg .b64 p; mov.u64 p, 0;\nld.global.u32 r, [p];\n}")
    with pytest.raises(Exception, match=r"line 6 of .*ld\.global\.u32"):
        module.launch(1, 1)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("frobnicate.u32 r, r;", "frobnicate.u32: unknown instruction"),
        ("add.u32 r, r;", "too few operands"),
        ("add.u64 r, r, r;", "a register of 32 bits"),
        ("add.u32 r, r, %r9;", "'%r9' is not a declared register"),
        ("bra nowhere;", "unknown symbol 'nowhere'"),
        ("mov.u32 r, 1 / 0;", "divides by zero"),
        ("ld.param.u64 d, [p+4];", "outside 'p'"),
        ("call missing;", "'missing' is not defined"),
        ("mov.u32 r, " + "(" * 5000, "too deep"),
        ("txq.width.b32 r, [d];", "does not support txq.width"),
        ("tcgen05.fence::before_thread_sync;", "does not support tcgen05.fence"),
        (
            "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [d], [r], 16;",
            "does not support cp.reduce.async",
        ),
        ("add.rn.surprise.f32 r, r, r;", "does not support .surprise"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_ptx_is_refused_with_its_line(load_ptx, statement, message):
    with pytest.raises(Exception, match=f"line 6: .*{re.escape(message)}"):
        load_ptx(
            f".extern .func missing();\n.entry k(.param .u64 p) {{ .reg .b32 r; .reg .b64 d;\n{statement}\n}}"
        ).launch(1, 1, 0)
