"""Times tile kernels of many kinds beside PyTorch. Needs a GPU, PyTorch and Triton.

    python benchmarks/tile_survey.py [WORD ...]    only the kernels with one of these words in their names

Each kernel counts with the best of its tile sizes, and each result is checked first.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cupola.tile as ct
import tile_drafts as kernels
import torch
from cupola import cuda
from torch.nn import functional
from triton.testing import do_bench

SIDE = 4096
WIDE, DEEP = [(128, 256, 64), (128, 128, 64)], [(128, 256, 128), (128, 128, 128)]
SMALL = [(128, 128, 32), (128, 64, 32), (64, 64, 16)]


class Job(NamedTuple):
    """The last of `arrays` gets the result. A launch passes them, one of `tiles`, and `constants`."""

    name: str
    kernel: Any
    arrays: tuple[Any, ...]
    tiles: Sequence[tuple[int, ...]]
    grid: Callable[..., tuple[int, ...]]
    peer: Callable[[], Any]
    constants: tuple[Any, ...] = ()


def random(*shape: int, dtype: Any = torch.bfloat16) -> Any:
    return torch.randn(shape, device="cuda").to(dtype)


def covering(c: Any) -> Callable[..., tuple[int, ...]]:
    return lambda tm, tn, _: (ct.cdiv(c.shape[0], tm) * ct.cdiv(c.shape[1], tn),)


def product(name: str, a: Any, b: Any, tiles: Any, peer: Any = torch.matmul, *formats: Any, **hints: Any) -> Job:
    c, kernel = torch.empty_like(peer(a, b)), kernels.product.replace_hints(**hints)
    return Job(name, kernel, (a, b, c), tiles, covering(c), lambda: peer(a, b), formats or (a.dtype, ct.float32))


def with_tf32(a: Any, b: Any) -> Any:
    torch.backends.cuda.matmul.allow_tf32 = True
    c = a @ b
    torch.backends.cuda.matmul.allow_tf32 = False
    return c


def products() -> Iterator[Job]:
    a, b, one = random(SIDE, SIDE), random(SIDE, SIDE), torch.ones((), device="cuda")
    yield product("product, both transposed", a.T, b.T, WIDE)
    yield product("product, inner length 512", a[:, :512], b[:512], WIDE)
    yield product("product, 4095 on all sides", a[1:, 1:].contiguous(), b[1:, 1:].contiguous(), WIDE + SMALL)
    yield product("product, portable", a, b, WIDE + SMALL, portable=True)
    x, y = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn).T
    yield product("product, float8", x, y, DEEP, lambda x, y: torch._scaled_mm(x, y, one, one, out_dtype=a.dtype))
    yield product("product, int8", a.to(torch.int8), b.to(torch.int8).T, DEEP, torch._int_mm, ct.int8, ct.int32)
    yield product("product, tfloat32", a.float(), b.float(), SMALL, with_tf32, ct.tfloat32, ct.float32)
    yield product("product, tfloat32 along k", a.float(), b.float().T, SMALL, with_tf32, ct.tfloat32, ct.float32)
    yield product("product, float32", a.float(), b.float(), SMALL)
    yield product("product, float64", a.double(), b.double(), SMALL, torch.matmul, ct.float64, ct.float64)


def fused() -> Iterator[Job]:
    a, b, gate, c = (random(SIDE, SIDE) / 8 for _ in range(4))
    bias, rows, grid = random(SIDE), torch.randperm(SIDE, device="cuda", dtype=torch.int32), covering(c)

    def dense() -> Any:
        return functional.gelu(torch.addmm(bias, a, b), approximate="tanh")

    yield Job("product, bias and GELU", kernels.dense, (a, b, bias, c), WIDE, grid, dense)
    yield Job(
        "gated products", kernels.gated, (a, b, gate, c), WIDE[1:], grid, lambda: a @ b * functional.silu(a @ gate)
    )
    yield Job("product of chosen rows", kernels.chosen_rows, (a, rows, b, c), WIDE, grid, lambda: a[rows] @ b)
    x, y, z = (each.view(64, 512, 512) for each in (a, b, c))
    yield Job(
        "batched products", kernels.batched, (x, y, z), WIDE, lambda m, n, _: (512 // n, 512 // m, 64), lambda: x @ y
    )
    for depth in 64, 128:
        q, k, v, out = (random(32, SIDE, depth) for _ in range(4))

        def attention(q: Any = q, k: Any = k, v: Any = v) -> Any:
            return functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]

        name, tiles = f"attention with exp, heads of {depth}", [(128, 128), (64, 64)]
        yield Job(name, kernels.attend, (q, k, v, out), tiles, lambda m, _: (SIDE // m, 32), attention, (depth,))


def rows_of(name: str, kernel: Any, x: Any, tiles: Any, peer: Any) -> Job:
    return Job(name, kernel, (x, torch.empty_like(x)), tiles, lambda m, _: (len(x) // m,), lambda: peer(x))


def streaming() -> Iterator[Job]:
    x = random(4 * SIDE, 2 * SIDE)
    wide, out = x.float(), torch.empty_like(x)
    for length, tiles in (128, [(16, 128), (64, 128)]), (8192, [(1, 8192)]), (32768, [(1, 32768)]):
        yield rows_of(f"softmax, rows of {length}", kernels.softmax, x.view(-1, length), tiles, lambda x: x.softmax(1))
    parts = [(1, 1024), (1, 4096)]
    yield rows_of("RMS norm in two passes", kernels.rms_norm, x, parts, lambda x: functional.rms_norm(x, x.shape[1:]))
    yield rows_of("running sums", kernels.running_sum, wide, [(1, 8192)], lambda x: x.cumsum(1))

    def grid(m: int, n: int) -> tuple[int, int]:
        return len(x) // m, x.shape[1] // n

    yield Job("transpose", kernels.transpose, (x, out.view(x.T.shape)), [(64, 64), (128, 128)], grid, x.T.contiguous)
    yield Job("gather and scatter", kernels.double_by_index, (x, out), [(1, 1024), (32, 128)], grid, lambda: 2 * x)
    sums, tiles = wide[0].clone(), [(128, 32), (64, 64)]
    yield Job("column sums", kernels.column_sums, (wide, sums), tiles, lambda m, n: grid(m, n)[1:], lambda: wide.sum(0))


def milliseconds(work: Callable[[], Any]) -> float:
    return float(do_bench(work, warmup=5, rep=40, return_mode="median"))


def measure(job: Job) -> None:
    expected, stream, times = job.peer().float(), torch.cuda.current_stream(), {}
    for tiles in job.tiles:

        def launch(tiles: tuple[int, ...] = tiles) -> None:
            ct.launch(stream, job.grid(*tiles), job.kernel, (*job.arrays, *tiles, *job.constants))

        job.arrays[-1].zero_()
        launch()
        assert (job.arrays[-1].float() - expected).norm() < 3e-2 * expected.norm(), job.name
        times[tiles] = milliseconds(launch)
    best, peer = min(times, key=times.__getitem__), milliseconds(job.peer)
    print(f"{job.name:36}{best!s:18}{times[best]:9.3f}{peer:11.3f}{peer / times[best]:8.2f}", flush=True)


def microseconds_to_launch(launch: Callable[[], None], count: int = 500) -> float:
    times = []
    for _ in range(20):
        cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            launch()
        times.append((time.perf_counter() - start) / count * 1e6)
    return min(times)


def launches() -> None:
    @cuda.jit
    def thread_kernel(a: Any, b: Any, c: Any) -> None:
        c[0, 0] = a[0, 0] * b[0, 0]

    a, b, c = (cuda.device_array((64, 64), "f2") for _ in range(3))
    stream, arguments = cuda.stream(), (*(each.reshape(1, 64, 64) for each in (a, b, c)), 64, 64, 64)
    for name, launch in (
        ("thread kernel", lambda: thread_kernel[128, 32, stream](a, b, c)),
        ("transpose", lambda: ct.launch(stream, (1,), kernels.transpose, (a, c, 64, 64))),
        ("product with tensor maps", lambda: ct.launch(stream, (1,), kernels.batched, arguments)),
    ):
        print(f"launch of a {name}: {microseconds_to_launch(launch):.2f} µs")


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name():36}{'tiles':18}{'ms':>9}{'torch, ms':>11}{'speed':>8}")
    for group in products, fused, streaming:
        for each in group():
            if any(word in each.name for word in sys.argv[1:] or [""]):
                measure(each)
    launches()
