"""A path tracer in dataclasses, vectors and plain functions. It draws path_tracer.png.

python examples/path_tracer.py [SAMPLES]
"""

import enum
import math
import sys
from dataclasses import dataclass

import numpy as np
from _picture import save_png
from cupola import cuda

Vector = cuda.float32x3
BOUNCES = 6


class Surface(enum.IntEnum):
    MATTE = 0
    MIRROR = 1
    LIGHT = 2


@dataclass
class Random:
    state: np.uint32

    def uniform(self) -> np.float32:
        self.state = self.state * 747796405 + 2891336453
        word = ((self.state >> (self.state >> 28) + 4) ^ self.state) * 277803737
        return np.float32((word >> 22 ^ word) >> 8) * 2.0**-24

    def direction(self) -> Vector:
        z, angle = 2 * self.uniform() - 1, 2 * math.pi * self.uniform()
        radius = math.sqrt(1 - z * z)
        return Vector(radius * math.cos(angle), radius * math.sin(angle), z)


@dataclass(frozen=True)
class Ray:
    origin: Vector
    direction: Vector

    def at(self, distance: float) -> Vector:
        return self.origin + distance * self.direction


@dataclass(frozen=True)
class Sphere:
    centre: Vector
    radius: np.float32
    colour: Vector
    surface: Surface

    def distance(self, ray: Ray) -> float | None:
        """Along the ray to where it enters, if it does."""
        offset = ray.origin - self.centre
        along = offset @ ray.direction
        gap = along * along - (offset @ offset - self.radius * self.radius)
        return -along - math.sqrt(gap) if gap > 0 else None

    def scatter(self, ray: Ray, point: Vector, random: Random) -> Ray:
        normal = (point - self.centre) / self.radius
        if self.surface == Surface.MIRROR:
            return Ray(point, ray.direction - 2 * (ray.direction @ normal) * normal)
        return Ray(point, unit(normal + 0.999 * random.direction()))


def unit(v: Vector) -> Vector:
    return v / np.linalg.norm(v)


def trace(ray: Ray, scene: np.ndarray, random: Random) -> Vector:
    weight = Vector(1)
    for _ in range(BOUNCES):
        nearest, found = np.float32(math.inf), -1
        for index, sphere in enumerate(scene):
            if (distance := sphere.distance(ray)) is not None and 1e-3 < distance < nearest:
                nearest, found = distance, index
        if found < 0:
            return weight * (Vector(0.5, 0.55, 0.6) - ray.direction.y * Vector(0.4, 0.3, 0.1))
        sphere = scene[found]
        weight *= sphere.colour
        if sphere.surface == Surface.LIGHT:
            return weight
        ray = sphere.scatter(ray, ray.at(nearest), random)
    return Vector(0)


@cuda.jit(numpy_rules=True)
def render(image: np.ndarray, scene: np.ndarray, eye: Vector, samples: int) -> None:
    x, y = cuda.grid(2)
    height, width, _ = image.shape
    if x < width and y < height:
        random, total = Random(np.uint32(y * width + x) * 2654435761), Vector(0)
        for _ in range(samples):
            u, v = x + random.uniform() - width / 2, height / 2 - y - random.uniform()
            total += trace(Ray(eye, unit(Vector(u, v, -height))), scene, random)
        image[y, x] = total / samples


def make_scene() -> list[Sphere]:
    spheres = [
        Sphere(Vector(0, -100, 0), 100, Vector(0.55), Surface.MATTE),
        Sphere(Vector(0, 1, -1), 1, Vector(0.9), Surface.MIRROR),
        Sphere(Vector(-2.2, 0.75, -0.5), 0.8, Vector(0.8, 0.15, 0.1), Surface.MATTE),
        Sphere(Vector(2.1, 0.65, -0.3), 0.7, Vector(0.1, 0.3, 0.8), Surface.MATTE),
    ]
    for k in range(8):
        centre = Vector(2.9 * math.cos(0.42 * k + 0.1), 0.17, 1.9 * math.sin(0.42 * k + 0.1))
        colour, surface = (Vector(5, 3.5, 1.5), Surface.LIGHT) if k % 2 else (Vector(0.3, 0.7, 0.3), Surface.MATTE)
        spheres.append(Sphere(centre, 0.2, colour, surface))
    return spheres


EYE = Vector(0, 1.1, 5.5)

if __name__ == "__main__":
    image = cuda.device_array((360, 640, 3), np.float32)
    render[(40, 45), (16, 8)](image, cuda.to_device(make_scene()), EYE, int(sys.argv[1]) if sys.argv[1:] else 16)
    colours = image.copy_to_host()
    assert np.isfinite(colours).all() and colours.max() > 1
    save_png("path_tracer.png", colours)
