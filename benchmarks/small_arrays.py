"""Times an n-body kernel written with arrays of three items against its scalar form. Needs a GPU.

python benchmarks/small_arrays.py
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from cupola import cuda
from timing import milliseconds

BODIES = 1 << 16
Kernel = Callable[..., None]


def forms(real: Any, pull: Any) -> list[Kernel]:
    """The same sum in several spellings, the scalar one first. `pull` gives a pair's factor."""

    def scalars(pos: Any, mass: Any, out: Any) -> None:
        i = cuda.grid(1)
        x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
        ax = ay = az = real(0)
        for j in range(len(pos)):
            dx, dy, dz = pos[j, 0] - x, pos[j, 1] - y, pos[j, 2] - z
            s = pull(mass[j], dx * dx + dy * dy + dz * dz)
            ax, ay, az = ax + dx * s, ay + dy * s, az + dz * s
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az

    def in_place(pos: Any, mass: Any, out: Any) -> None:
        i = cuda.grid(1)
        acc = np.zeros(3, real)
        for j in range(len(pos)):
            d = pos[j] - pos[i]
            acc += d * pull(mass[j], (d * d).sum())
        out[i] = acc

    def rebound(pos: Any, mass: Any, out: Any) -> None:
        i = cuda.grid(1)
        acc = np.zeros_like(pos[i])
        for j in range(len(pos)):
            d = pos[j] - pos[i]
            acc = acc + pull(mass[j], np.dot(d, d)) * d
        out[i] = acc

    @cuda.jit(device=True)
    def force(a: Any, b: Any, mass: Any) -> Any:
        d = b - a
        return d * pull(mass, np.sum(d**2))

    def from_a_function(pos: Any, mass: Any, out: Any) -> None:
        i = cuda.grid(1)
        acc = cuda.local.array(3, real)
        acc[:] = 0
        for j in range(len(pos)):
            acc += force(pos[i], pos[j], mass[j])
        out[i] = acc

    return [scalars, in_place, rebound, from_a_function]


def compare(real: Any, fastmath: bool) -> None:
    @cuda.jit(device=True)
    def pull(mass: Any, squared: Any) -> Any:
        softened = squared + real(0.01)
        return mass / (softened * math.sqrt(softened))

    random = np.random.default_rng(0)
    pos, mass = (cuda.to_device(random.random(shape, real)) for shape in ((BODIES, 3), BODIES))
    times, results = {}, []
    for form in forms(real, pull):
        out = cuda.device_array_like(pos)
        times[form.__name__] = milliseconds(
            functools.partial(cuda.jit(form, fastmath=fastmath)[BODIES // 128, 128], pos, mass, out)
        )
        results.append(out.copy_to_host())
        assert np.linalg.norm(results[-1] - results[0]) < 1e-4 * np.linalg.norm(results[0])
    floor = times.pop("scalars")
    ratios = (f"{name} {time / floor:.2f}" for name, time in times.items())
    print(f"{real.__name__}{', fastmath' * fastmath}: scalars {floor:.2f} ms;", ", ".join(ratios))


if __name__ == "__main__":
    print(cuda.get_current_device().name)
    for case in (np.float32, False), (np.float32, True), (np.float64, False):
        compare(*case)
