"""Soft discs that fall into a box, with their neighbours found through a sorted cell list. It draws particles.png.

python examples/particles.py [STEPS]
"""

import sys
from dataclasses import dataclass

import numpy as np
from _picture import save_png
from cupola import compute, cuda

Vector = cuda.float32x2


@dataclass(frozen=True)
class World:
    cells: int
    """Along each side. A cell is one unit wide, and so is a disc."""
    gravity: Vector
    stiffness: np.float32
    damping: np.float32
    dt: np.float32

    def cell_of(self, position: Vector) -> tuple[int, int]:
        x, y = (min(max(int(each), 0), self.cells - 1) for each in position)
        return x, y


@dataclass
class Particle:
    position: Vector
    velocity: Vector
    colour: cuda.float32x3

    def push_from(self, other: "Particle", world: World) -> Vector:
        offset = self.position - other.position
        distance = np.linalg.norm(offset)
        if not 0 < distance < 1:
            return Vector(0)
        normal = offset / distance
        return (world.stiffness * (1 - distance) + world.damping * (other.velocity - self.velocity) @ normal) * normal

    def advance(self, force: Vector, world: World) -> None:
        walls = np.clip(self.position, 0.5, world.cells - 0.5) - self.position
        self.velocity += (force + world.gravity + world.stiffness * walls) * world.dt
        self.position += self.velocity * world.dt


@cuda.jit(numpy_rules=True)
def move(particles: np.ndarray, starts: np.ndarray, world: World, moved: np.ndarray) -> None:
    """The particles are sorted by cell, and `starts` says where each cell's begin."""
    if (i := cuda.grid(1)) < len(particles):
        particle, force = particles[i].copy(), Vector(0)
        x, y = world.cell_of(particle.position)
        for row in range(max(y - 1, 0), min(y + 2, world.cells)):
            first, last = row * world.cells + max(x - 1, 0), row * world.cells + min(x + 2, world.cells)
            for other in particles[starts[first] : starts[last]]:
                force += particle.push_from(other, world)
        particle.advance(force, world)
        moved[i] = particle


@cuda.jit(numpy_rules=True)
def draw(particles: np.ndarray, world: World, image: np.ndarray) -> None:
    if (i := cuda.grid(1)) < len(particles):
        centre = particles[i].position * len(image) / world.cells
        for dy, dx in np.ndindex(5, 5):
            x, y = int(centre.x) + dx - 2, len(image) - int(centre.y) + dy - 2
            if 0 <= min(x, y) and max(x, y) < len(image) and (dx - 2) ** 2 + (dy - 2) ** 2 <= 5:
                image[y, x] = particles[i].colour


def main(steps: int) -> None:
    world = World(cells=96, gravity=Vector(0, -4), stiffness=3000, damping=6, dt=0.008)
    y, x = (axis.ravel() for axis in np.mgrid[:70, :40])
    host = np.zeros(x.size, cuda.dtype_of(Particle))
    host["position"]["x"], host["position"]["y"] = 1 + x + 0.3 * np.random.default_rng(0).random(x.size), 1 + y
    host["colour"]["x"], host["colour"]["y"], host["colour"]["z"] = y / 70, 0.1 + 0.4 * (y // 7 % 2), 1 - y / 70

    def cell_number(particle: Particle) -> int:
        x, y = world.cell_of(particle.position)
        return y * world.cells + x

    count, cells = host.size, world.cells**2
    particles, in_order = cuda.to_device(host), cuda.device_array(count, Particle)
    keys, sorted_keys, starts = (cuda.device_array(size, np.int32) for size in (count, count, cells + 1))
    for _ in range(steps):
        compute.unary_transform(particles, keys, cell_number, count)
        compute.radix_sort(
            keys, sorted_keys, particles, in_order, compute.SortOrder.ASCENDING, count, 0, cells.bit_length()
        )
        every_cell = compute.CountingIterator(0)
        compute.lower_bound(
            d_data=sorted_keys, num_items=count, d_values=every_cell, num_values=cells + 1, d_out=starts
        )
        move.forall(count)(in_order, starts, world, particles)

    image = cuda.to_device(np.full((480, 480, 3), 0.01, np.float32))
    draw.forall(count)(particles, world, image)
    heights = particles.copy_to_host()["position"]["y"]
    assert heights.min() > -1 and heights.mean() < host["position"]["y"].mean()
    save_png("particles.png", image.copy_to_host())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 700)
