"""Times a path tracer and an n-body kernel, written with classes and vectors, against the same in scalars.

python benchmarks/classes.py
"""

import functools
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cupola import cuda
from timing import milliseconds

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import path_tracer  # noqa: E402

f32 = np.float32


def uniform(state: Any) -> tuple[Any, Any]:
    state = state * 747796405 + 2891336453
    word = ((state >> (state >> 28) + 4) ^ state) * 277803737
    return state, f32((word >> 22 ^ word) >> 8) * 2.0**-24


def distance_to(x: f32, y: f32, z: f32, radius: f32, ox: f32, oy: f32, oz: f32, dx: f32, dy: f32, dz: f32) -> Any:
    px, py, pz = ox - x, oy - y, oz - z
    along = px * dx + py * dy + pz * dz
    gap = along * along - (px * px + py * py + pz * pz - radius * radius)
    return -along - math.sqrt(gap) if gap > 0 else None


@cuda.jit(numpy_rules=True)
def render_in_scalars(
    image: Any, spheres: Any, surfaces: Any, eye_x: f32, eye_y: f32, eye_z: f32, samples: int
) -> None:
    """A row of `spheres` is the centre, the radius and the colour."""
    x, y = cuda.grid(2)
    height, width, _ = image.shape
    if x >= width or y >= height:
        return
    state, red, green, blue = np.uint32(y * width + x) * 2654435761, f32(0), f32(0), f32(0)
    for _ in range(samples):
        state, first = uniform(state)
        state, second = uniform(state)
        dx, dy, dz = x + first - width / 2, height / 2 - y - second, f32(-height)
        length = math.sqrt(dx * dx + dy * dy + dz * dz)
        ox, oy, oz, dx, dy, dz = eye_x, eye_y, eye_z, dx / length, dy / length, dz / length
        r = g = b = f32(1)
        for _ in range(path_tracer.BOUNCES):
            nearest, found = f32(math.inf), -1
            for k in range(len(spheres)):
                distance = distance_to(
                    spheres[k, 0], spheres[k, 1], spheres[k, 2], spheres[k, 3], ox, oy, oz, dx, dy, dz
                )
                if distance is not None and 1e-3 < distance < nearest:
                    nearest, found = distance, k
            if found < 0:
                red, green, blue = (
                    red + r * (0.5 - dy * 0.4),
                    green + g * (0.55 - dy * 0.3),
                    blue + b * (0.6 - dy * 0.1),
                )
                break
            r, g, b = r * spheres[found, 4], g * spheres[found, 5], b * spheres[found, 6]
            if surfaces[found] == 2:
                red, green, blue = red + r, green + g, blue + b
                break
            ox, oy, oz, radius = ox + nearest * dx, oy + nearest * dy, oz + nearest * dz, spheres[found, 3]
            nx, ny, nz = (
                (ox - spheres[found, 0]) / radius,
                (oy - spheres[found, 1]) / radius,
                (oz - spheres[found, 2]) / radius,
            )
            if surfaces[found] == 1:
                twice = 2 * (dx * nx + dy * ny + dz * nz)
                dx, dy, dz = dx - twice * nx, dy - twice * ny, dz - twice * nz
                continue
            state, first = uniform(state)
            state, second = uniform(state)
            z, angle = 2 * first - 1, 2 * math.pi * second
            ring = math.sqrt(1 - z * z)
            dx, dy, dz = nx + 0.999 * (ring * math.cos(angle)), ny + 0.999 * (ring * math.sin(angle)), nz + 0.999 * z
            length = math.sqrt(dx * dx + dy * dy + dz * dz)
            dx, dy, dz = dx / length, dy / length, dz / length
    image[y, x, 0], image[y, x, 1], image[y, x, 2] = red / samples, green / samples, blue / samples


@dataclass
class Body:
    position: cuda.float32x3
    mass: f32

    def pull_on(self, point: cuda.float32x3) -> cuda.float32x3:
        offset = self.position - point
        softened = offset @ offset + 0.01
        return offset * (self.mass / (softened * math.sqrt(softened)))


@cuda.jit(numpy_rules=True)
def attract(out: Any, bodies: Any) -> None:
    i, total = cuda.grid(1), cuda.float32x3(0)
    for body in bodies:
        total += body.pull_on(bodies[i].position)
    out[i] = total


@cuda.jit(numpy_rules=True)
def attract_in_scalars(out: Any, bodies: Any) -> None:
    i = cuda.grid(1)
    x, y, z, ax, ay, az = bodies[i, 0], bodies[i, 1], bodies[i, 2], f32(0), f32(0), f32(0)
    for j in range(len(bodies)):
        dx, dy, dz = bodies[j, 0] - x, bodies[j, 1] - y, bodies[j, 2] - z
        softened = dx * dx + dy * dy + dz * dz + 0.01
        scale = bodies[j, 3] / (softened * math.sqrt(softened))
        ax, ay, az = ax + dx * scale, ay + dy * scale, az + dz * scale
    out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


def compare(name: str, shape: tuple[int, ...], *forms: tuple[Any, ...]) -> None:
    """Each form is a launch and its arguments after the output."""
    times, results = [], []
    for launch, *arguments in forms:
        out = cuda.device_array(shape, f32)
        times.append(milliseconds(functools.partial(launch, out, *arguments), rounds=5, warm=1))
        results.append(out.copy_to_host())
    assert np.median(abs(results[0] - results[1])) < 1e-4 * np.median(abs(results[1]))
    print(f"{name:14}classes {times[0]:7.3f} ms, scalars {times[1]:7.3f} ms, ratio {times[0] / times[1]:.3f}")


def main(height: int = 1080, width: int = 1920, bodies: int = 1 << 16) -> None:
    print(cuda.get_current_device().name)
    scene, shape = cuda.to_device(path_tracer.make_scene()).copy_to_host(), ((width // 16, height // 8), (16, 8))
    rows = np.array([(*centre, radius, *colour) for centre, radius, colour, _ in scene.tolist()], f32)
    compare(
        "path tracer",
        (height, width, 3),
        (path_tracer.render[shape], cuda.to_device(scene), path_tracer.EYE, 16),
        (render_in_scalars[shape], cuda.to_device(rows), cuda.to_device(scene["surface"].copy()), *path_tracer.EYE, 16),
    )
    rows, shape = np.random.default_rng(0).random((bodies, 4), f32), (bodies // 128, 128)
    instances = rows.view(cuda.dtype_of(Body))[:, 0]
    compare(
        "n-body",
        (bodies, 3),
        (attract[shape], cuda.to_device(instances)),
        (attract_in_scalars[shape], cuda.to_device(rows)),
    )


if __name__ == "__main__":
    main()
