"""What compilers emit for CUDA C++ beyond single instructions: calls, state spaces, libraries and system calls."""

import math

import numpy as np
import pytest

SOURCE = r"""
#define KERNEL extern "C" __global__ void

__device__ __noinline__ int fibonacci(int n) {
  int terms[2] = {};
  for (int i = 0; i < 2 && n > 1; ++i) terms[(i + n) % 2] = fibonacci(n - 1 - i);
  return n < 2 ? n : terms[0] + terms[1];
}
KERNEL recursion(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x); }

struct Shape { __device__ virtual int corners() const = 0; };
struct Triangle : Shape { __device__ int corners() const override { return 3; } };
struct Polygon : Shape {
  int n;
  __device__ Polygon(int n) : n(n) {}
  __device__ int corners() const override { return n; }
};
__device__ int twice(int x) { return 2 * x; }
__device__ int negate(int x) { return -x; }
__device__ int (*table[])(int) = {twice, negate};
__device__ Shape* shapes[8];
KERNEL make() { shapes[threadIdx.x] = threadIdx.x % 2 ? (Shape*)new Triangle : new Polygon(threadIdx.x); }
KERNEL use(int* out) {
  out[threadIdx.x] = table[threadIdx.x / 4](shapes[threadIdx.x]->corners());
  free(shapes[threadIdx.x]);
}

struct Mixed { char tag; double weight; short codes[5]; };
__device__ __noinline__ Mixed shift(Mixed m, int i) { m.codes[i] += m.tag; m.weight *= 2; return m; }
KERNEL by_value(int* out) {
  Mixed m = shift({3, 1.5, {1, 2, 3, 4, 5}}, threadIdx.x);
  out[threadIdx.x] = m.codes[threadIdx.x] + 100 * m.weight;
}

__constant__ int primes[] = {2, 3, 5, 7};
__device__ int counts[2][2] = {{10}, {30, 40}};
__device__ const int* pointers[] = {primes + 1, &counts[1][1]};
__device__ __noinline__ int peek(const int* p) {
  return *p + 1000 * (__isShared(p) + 2 * __isLocal(p) + 3 * __isConstant(p));
}
KERNEL spaces(int* out, int i) {
  __shared__ int cell;
  int frame[4] = {4, 5, 6, 7};
  cell = 9;
  const int* all[] = {&cell, frame + i, pointers[0], pointers[1], counts[0] + i};
  for (int k = 0; k < 5; ++k) out[k] = peek(all[k]);
}

KERNEL cases(int* out) {
  switch (threadIdx.x) {
    case 0: out[0] = 11; break;  case 1: atomicAdd(out + 1, 5); break;  case 2: out[2] = clock() * 0 + 2; break;
    case 3: atomicMax(out + 3, 8); break;  case 4: atomicSub(out + 4, 1); break;  default: atomicOr(out + 5, 64);
  }
}

KERNEL print() { printf("%d|%5.2f|%s|%-3c|%llx|%hu|%%|%e\n", -4, 2.5f, "text", 'x', 1ULL << 40, (short)-1, 1e-3); }

KERNEL exhaust(int* out) { out[0] = malloc(1ULL << 33) == nullptr; }

struct alignas(16) Wide { unsigned long long low, high; };
KERNEL wide_atomic(Wide* total) {
  Wide old = {0, 0}, seen;
  while (seen = atomicCAS(total, old, Wide{old.low + 1, old.high + 2}), seen.low != old.low) old = seen;
}

KERNEL bytes(unsigned* out, unsigned a, unsigned b) {
  out[0] = __vabsdiffu4(a, b), out[1] = __vsadu4(a, b), out[2] = __vaddus4(a, b), out[3] = __vmaxs2(a, b);
}
"""

FUNCTIONS = {"sin": math.sin, "tan": math.tan, "exp": math.exp, "log": math.log, "erf": math.erf, "lgamma": math.lgamma}
FUNCTIONS |= {"asinh": math.asinh, "atan": math.atan, "cbrt": math.cbrt, "tanh": math.tanh, "log1p": math.log1p}


@pytest.fixture(scope="module", params=[False, True], ids=["release", "debug"])
def compiled(request, load_cuda):
    return load_cuda(SOURCE, debug=request.param)


@pytest.fixture
def module(compiled, each_tier):
    return compiled.reloaded()


def results(module, kernel, threads, *arguments, count=None):
    out = np.zeros(count or threads, np.int32)
    module.launch(1, threads, out, *arguments, kernel=kernel)
    return out.tolist()


def test_recursion_keeps_a_frame_for_each_call(module):
    assert results(module, "recursion", 9) == [0, 1, 1, 2, 3, 5, 8, 13, 21]


def test_function_pointers_and_heap_objects_outlive_their_kernel(module):
    module.launch(1, 8, kernel="make")
    assert results(module, "use", 8) == [0, 6, 4, 6, -4, -3, -6, -3]


def test_structures_pass_by_value(module):
    assert results(module, "by_value", 5) == [304, 305, 306, 307, 308]


def test_generic_pointers_reach_every_state_space(module):
    assert results(module, "spaces", 1, np.int32(1), count=5) == [1009, 2005, 3003, 40, 0]


def test_switch(module):
    assert results(module, "cases", 8, count=6) == [11, 5, 2, 8, -1, 64]


def test_printf(module, capfd):
    module.launch(1, 2, kernel="print")
    assert capfd.readouterr().out == "-4| 2.50|text|x  |10000000000|65535|%|1.000000e-03\n" * 2


def test_malloc_gives_null_beyond_the_heap(module):
    assert results(module, "exhaust", 1) == [1]


def test_atomics_of_128_bits(module):
    total = np.zeros(2, np.uint64)
    module.launch(4, 50, total, kernel="wide_atomic")
    assert total.tolist() == [200, 400]


def test_operations_on_packed_bytes(module):
    got = results(module, "bytes", 1, np.uint32(0x10F0_0580), np.uint32(0x2020_0190), count=4)
    assert got == [0x10D0_0410, 0x10 + 0xD0 + 4 + 0x10, 0x30FF_06FF, 0x2020_0580]


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_the_math_library_keeps_its_accuracy(load_cuda, each_tier, name, dtype):
    calls = "".join(f"out[{i} * blockDim.x + threadIdx.x] = {f}(x[threadIdx.x]);" for i, f in enumerate(FUNCTIONS))
    module = load_cuda(f'extern "C" __global__ void k({name}* x, {name}* out) {{ {calls} }}')
    x = np.geomspace(1e-6, 80, 200).astype(dtype)
    out = np.zeros((len(FUNCTIONS), x.size), dtype)
    module.launch(1, x.size, x, out)
    expected = [[function(value) for value in x.tolist()] for function in FUNCTIONS.values()]
    np.testing.assert_allclose(out, expected, rtol=8 * np.finfo(dtype).eps, atol=8 * np.finfo(dtype).eps)


def test_handwritten_ptx(load_ptx, each_tier):
    module = load_ptx("""
        .global .align 4 .u32 numbers[] = {1 << 4, 010, -(3 * 2) + 0b11, 1 ? 7U : 8};
        .func (.reg .u32 sum) add(.reg .u32 a, .reg .u32 b) { add.u32 sum, a, b; }
        .visible .entry k(.param .u64 .ptr .global .align 4 out) {
          .reg .v2 .u32 pair; .reg .u32 r<2>; .reg .u64 address; .reg .pred p;
          ld.param.u64 address, [out];
          mov.u32 r0, %tid.x;
          mad.wide.u32 address, r0, 4, address;
          ld.global.v2.u32 pair, [numbers + 8];
          targets: .branchtargets first, second;
          brx.idx r0, targets;
        first:  /* Each scope has labels of its own. */
          { mov.u32 r1, 0; again: add.u32 r1, r1, 5; setp.lt.u32 p, r1, 12; @p bra again; }
          { again: sub.u32 r1, r1, WARP_SZ; setp.lt.s32 p, r1, -40; @!p bra again; bra done; }
        second:
          mov.u32 r0, pair.x; mov.u32 r1, pair.y;
          call (r1), add, (r0, r1);
        done:
          st.u32 [address], r1;
        }""")
    assert results(module, "k", 2) == [-49, 4]


def test_linked_units_share_visible_symbols_and_keep_their_own(link_ptx):
    def function(linkage, name, source):
        code = f".reg .b32 r; ld.global.u32 r, [{source}]; st.param.u32 [out], r; ret;"
        return f"{linkage} .func (.param .b32 out) {name}() {{ {code} }}\n"

    calls = "".join(
        f"{{ .param .b32 out; call (out), {name}, (); ld.param.u32 r, [out]; st.u32 [p+{4 * i}], r; }}"
        for i, name in enumerate(["mine", "theirs", "overridden"])
    )
    first = ".global .u32 own = 1; .extern .global .u32 exported; .extern .func (.param .b32 out) theirs();"
    first += function("", "mine", "exported") + function(".weak", "overridden", "own")
    first += f".visible .entry k(.param .u64 out_) {{ .reg .b32 r; .reg .b64 p; ld.param.u64 p, [out_]; {calls} }}"
    second = ".global .u32 own = 2; .visible .global .u32 exported = 3;"
    second += function(".visible", "theirs", "own") + function(".visible", "overridden", "own")
    assert results(link_ptx(first, second), "k", 1, count=3) == [3, 2, 2]


@pytest.mark.parametrize(
    ("instruction", "reference"),
    [
        ("vadd.u32.u32.u32.add d, a, b.h1, c", lambda a, b, c: a + (b >> 16) + c),
        ("vsub.u32.u32.u32.sat d, a, b", lambda a, b, c: max(a - b, 0)),
        ("vabsdiff.u32.u32.u32 d, a.b1, b.b3", lambda a, b, c: abs((a >> 8 & 255) - (b >> 24))),
        ("vmin.u32.u32.u32.max d, a, b, c", lambda a, b, c: max(min(a, b), c)),
        ("vshr.u32.u32.u32.clamp.add d, a, b.b0, c", lambda a, b, c: (a >> (b & 255)) + c),
        ("vshl.u32.u32.u32.wrap d, a, b", lambda a, b, c: a << b % 32),
        ("vset.s32.s32.lt d, a, b", lambda a, b, c: a ^ 1 << 31 < b ^ 1 << 31),
        (
            "vset4.u32.u32.ge d, a, b, c",
            lambda a, b, c: sum((a >> i & 255 >= b >> i & 255) << i for i in (0, 8, 16, 24)),
        ),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_video_instructions(load_ptx, instruction, reference):
    rows = np.random.default_rng(0).integers(0, 2**32, (64, 4), np.uint32)
    expected = [reference(*row[:3]) % 2**32 for row in rows.tolist()]
    load_ptx(
        ".entry k(.param .u64 rows) { .reg .b64 p; .reg .b32 a, b, c, d; ld.param.u64 p, [rows]; mov.u32 a, %tid.x;"
        f"mad.wide.u32 p, a, 16, p; ld.v4.b32 {{a, b, c, d}}, [p]; {instruction}; st.b32 [p], d; }}"
    ).launch(1, 64, rows)
    assert rows[:, 0].tolist() == expected
