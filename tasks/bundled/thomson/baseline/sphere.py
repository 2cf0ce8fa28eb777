"""Slides the points downhill from a Fibonacci spiral."""

import math
import random

Vector = tuple[float, ...]
PAIRS_PER_SECOND = 2_000_000  # A cautious rate. Counting work, not time, makes a seed repeat.


def on_sphere(x: float, y: float, z: float) -> Vector:
    length = math.hypot(x, y, z)
    return x / length, y / length, z / length


def spiral(n: int, rng: random.Random) -> list[Vector]:
    """With a little noise, so that the points do not balance on a saddle."""
    points = []
    for k in range(n):
        height = 1 - (2 * k + 1) / n
        radius = math.sqrt(1 - height**2)
        angle = k * math.pi * (3 - math.sqrt(5))
        exact = radius * math.cos(angle), radius * math.sin(angle), height
        points.append(on_sphere(*(value + rng.gauss(0, 0.001) for value in exact)))
    return points


def repulsion(points: list[Vector]) -> tuple[float, list[list[float]]]:
    """The energy, and the force on each point."""
    energy = 0.0
    forces: list[list[float]] = []
    for x, y, z in points:
        fx = fy = fz = 0.0
        for (u, v, w), earlier in zip(points, forces, strict=False):
            u, v, w = x - u, y - v, z - w
            square = u * u + v * v + w * w
            potential = 1 / math.sqrt(square)
            energy += potential
            strength = potential / square
            u, v, w = u * strength, v * strength, w * strength
            fx, fy, fz = fx + u, fy + v, fz + w
            earlier[0] -= u
            earlier[1] -= v
            earlier[2] -= w
        forces.append([fx, fy, fz])
    return energy, forces


def slide(point: Vector, force: list[float], step: float) -> Vector:
    outward = sum(p * f for p, f in zip(point, force, strict=True))
    return on_sphere(*(p + step * (f - outward * p) for p, f in zip(point, force, strict=True)))


def place(n: int, time_budget: float, seed: int) -> list[Vector]:
    points = spiral(n, random.Random(seed))
    energy, forces = repulsion(points)
    step = 0.5 / n**1.5
    for _ in range(int(time_budget * PAIRS_PER_SECOND / (n * n / 2))):
        moved = [slide(point, force, step) for point, force in zip(points, forces, strict=True)]
        moved_energy, moved_forces = repulsion(moved)
        if moved_energy < energy:
            points, energy, forces = moved, moved_energy, moved_forces
            step *= 1.2
        else:
            step /= 2
            if step < 1e-12:
                break
    return points
