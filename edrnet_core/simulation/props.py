"""The things that stand in a scene. Each is built at the builder's current place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edrnet_core.simulation.solids import (
    BARS,
    BOX,
    CYLINDER,
    ELLIPSOID,
    GLASS,
    LEAVES,
    MOTTLED,
    PATCHES,
    TILES,
    WINDOWS,
    Builder,
    Material,
)

RUBBER = Material((0.04, 0.04, 0.04))
PANE = Material((0.06, 0.08, 0.1), roughness=1.2, fabric=GLASS)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def colour(rng: Generator, saturation: float = 0.4) -> list[float]:
    return list(rng.uniform(0.08, 0.85) * (1 + saturation * rng.random() * rng.uniform(-1, 1, 3)))


def paint(rng: Generator, period: float = 1.0, saturation: float = 0.5) -> Material:
    pattern = (MOTTLED, MOTTLED, MOTTLED, TILES, PATCHES, WINDOWS)[rng.integers(6)]
    period *= log_uniform(rng, 0.3, 2)
    return Material(colour(rng, saturation), colour(rng, saturation), pattern, period, rng.uniform(0, 0.6))


def foliage(rng: Generator, pore: float) -> Material:
    green = list(rng.uniform(0.1, 0.5) * np.array([rng.uniform(0.5, 1.1), 1, rng.uniform(0.3, 0.7)]))
    density = log_uniform(rng, 0.12, 1.2)
    return Material(green, roughness=rng.uniform(0.4, 1), fabric=LEAVES, pore=pore, density=density)


def car(scene: Builder, rng: Generator) -> None:
    length, width, waist = rng.uniform(3.6, 5), rng.uniform(1.6, 1.9), rng.uniform(0.8, 1.1)
    roof, cabin = waist + rng.uniform(0.45, 0.7), length * rng.uniform(0.35, 0.5)
    body = Material(colour(rng, 1.0), colour(rng), (MOTTLED, PATCHES)[rng.integers(2)], 1.5, 0.4)
    scene.add(BOX, (0, 0, (waist + 0.25) / 2), (length - 0.5, width, waist - 0.25), body)
    scene.add(ELLIPSOID, (0, 0, waist * 0.65), (length + 0.3, width + 0.1, waist), body)
    scene.add(BOX, (-0.2, 0, roof), (cabin, width - 0.3, 0.08), body)
    scene.add(BOX, (-0.2, 0, (waist + roof) / 2), (cabin, width - 0.25, roof - waist), PANE)
    scene.add(BOX, (-0.2, 0, waist), (0.3, width - 0.6, 0.6), RUBBER)
    scene.add(BOX, (0, 0, 0.01), (length, width, 0.02), RUBBER)
    for end in (-1, 1):
        x, lean = -0.2 + end * cabin / 2, (0, -end * 0.7, 0)
        scene.add(BOX, (x, 0, waist + 0.1), (0.5, width - 0.3, 0.8), PANE, lean)
        for side in (-1, 1):
            y = side * (width / 2 - 0.1)
            scene.add(BOX, (x + end * 0.22, y, waist + 0.25), (0.1, 0.1, 0.8), body, lean)
            scene.add(CYLINDER, (end * length * 0.3, y, 0.32), (0.64, 0.64, 0.24), RUBBER, (0, 0, np.pi / 2))


def truck(scene: Builder, rng: Generator) -> None:
    length, height = rng.uniform(5, 14), rng.uniform(1.7, 3.2)
    scene.add(BOX, (0, 0, 0.5 + height / 2), (length, 2.3, height), paint(rng, 1.5, 0.9))
    for end in (-1, 1):
        scene.add(CYLINDER, (end * length * 0.33, 0, 0.45), (0.9, 0.9, 2.2), RUBBER, (0, 0, np.pi / 2))


def person(scene: Builder, rng: Generator) -> None:
    tall, top, legs = rng.uniform(1.3, 1.95), paint(rng, 0.3, 1.0), Material(colour(rng))
    scene.add(ELLIPSOID, (0, 0, tall - 0.12), (0.2, 0.18, 0.25), Material(colour(rng)))
    scene.add(ELLIPSOID, (0, 0, tall * 0.66), (0.3, 0.46, tall * 0.46), top)
    for side in (-1, 1):
        swing = (0, side * rng.uniform(0, 0.3), 0)
        scene.add(CYLINDER, (0, side * 0.1, tall * 0.26), (0.16, 0.16, tall * 0.52), legs, swing)
        scene.add(CYLINDER, (0, side * 0.26, tall * 0.63), (0.1, 0.1, tall * 0.36), top, swing)


def tree(scene: Builder, rng: Generator) -> None:
    trunk, girth, crown = rng.uniform(1.5, 5), log_uniform(rng, 0.12, 0.8), rng.uniform(2.5, 8)
    bark, leaves = Material(colour(rng, 0.2), roughness=0.8), foliage(rng, rng.uniform(0.15, 0.45))
    scene.add(CYLINDER, (0, 0, trunk / 2), (girth, girth, trunk + crown / 2), bark, (0, rng.normal(0, 0.05), 0))
    for _ in range(3):
        x, y, z = rng.normal(0, crown / 6, 3)
        scene.add(ELLIPSOID, (x, y, trunk + crown * 0.35 + z), list(crown * rng.uniform(0.55, 1, 3)), leaves)


def bush(scene: Builder, rng: Generator) -> None:
    size, leaves = log_uniform(rng, 0.6, 4), foliage(rng, rng.uniform(0.06, 0.25))
    for _ in range(2):
        x, y = rng.normal(0, size / 3, 2)
        scene.add(ELLIPSOID, (x, y, size / 4), list(size * rng.uniform(0.7, 1.5, 3)), leaves)


def pole(scene: Builder, rng: Generator) -> None:
    tall, girth = log_uniform(rng, 0.9, 9), log_uniform(rng, 0.05, 0.3)
    scene.add(CYLINDER, (0, 0, tall / 2), (girth, girth, tall), Material(colour(rng)))
    if rng.random() < 0.5:
        size = (0.04, rng.uniform(0.3, 1.3), rng.uniform(0.3, 1))
        scene.add(BOX, (-girth / 2, 0, min(tall, rng.uniform(1.8, 3.5))), size, paint(rng, 0.3, 1.0))


def barrier(scene: Builder, rng: Generator) -> None:
    """A wall, a hedge, a fence or a guard rail, along x."""
    length, tall, kind = rng.uniform(4, 30), rng.uniform(0.6, 2.6), rng.integers(4)
    if kind == 0:
        scene.add(BOX, (0, 0, tall / 2), (length, 0.3, tall), paint(rng))
    elif kind == 1:
        scene.add(BOX, (0, 0, tall / 2), (length, rng.uniform(0.6, 2), tall), foliage(rng, 0.12))
    else:
        metal = Material(colour(rng))
        pore, density, tall = (rng.uniform(0.1, 0.3), rng.uniform(0.2, 0.7), tall) if kind == 2 else (2, 0.06, 0.7)
        scene.add(BOX, (0, 0, tall / 2), (length, 0.04, tall), replace(metal, fabric=BARS, pore=pore, density=density))
        scene.add(BOX, (0, 0, tall), (length, 0.08, 0.06 if kind == 2 else 0.3), metal)


def building(scene: Builder, rng: Generator) -> None:
    """Its front is at y = 0, and it extends towards +y."""
    length, deep, tall = rng.uniform(7, 30), rng.uniform(7, 15), log_uniform(rng, 3, 25)
    walls = Material(colour(rng, 0.5), (0.08, 0.1, 0.13), WINDOWS, rng.uniform(1.8, 3.5), rng.uniform(0, 0.3))
    scene.add(BOX, (0, deep / 2, tall / 2), (length, deep, tall), walls if rng.random() < 0.75 else paint(rng, 2))
    scene.add(BOX, (0, deep / 2, tall), (length + 0.6, deep + 0.6, 0.3), paint(rng))
    for _ in range(rng.integers(4)):
        place = (rng.uniform(-0.5, 0.5) * length, 0, rng.uniform(0, tall))
        scene.add(BOX, place, list(rng.uniform((0.5, 0.3, 0.3), (5, 3, 4))), paint(rng))


def clutter(scene: Builder, rng: Generator) -> None:
    size = log_uniform(rng, 0.25, 1.4) * rng.uniform(0.5, 1.5, 3)
    shape = (BOX, BOX, CYLINDER, ELLIPSOID)[rng.integers(4)]
    scene.add(shape, (0, 0, size[2] / 2), list(size), paint(rng, 0.4, 1.0))


def table(scene: Builder, rng: Generator) -> None:
    """A table with things on it or, when small, a chair."""
    length, tall, wood = log_uniform(rng, 0.4, 2), rng.uniform(0.45, 0.9), paint(rng, 0.5)
    width = min(length, rng.uniform(0.5, 1))
    scene.add(BOX, (0, 0, tall), (length, width, 0.06), wood)
    for x in (-0.45, 0.45):
        for y in (-0.45, 0.45):
            scene.add(BOX, (x * length, y * width, tall / 2), (0.05, 0.05, tall), wood)
    if length < 0.7:
        scene.add(BOX, (length / 2, 0, tall + 0.25), (0.05, width, 0.5), wood)
    for _ in range(int(length * 2)):
        size = rng.uniform(0.08, 0.4, 3)
        place = (rng.uniform(-0.4, 0.4) * length, 0, tall + size[2] / 2)
        scene.add(int(rng.integers(3)), place, list(size), paint(rng, 0.2, 1.0))


def cabinet(scene: Builder, rng: Generator) -> None:
    size = rng.uniform((0.4, 0.3, 0.4), (2.2, 1.2, 2.1))
    scene.add(BOX, (0, 0, size[2] / 2), list(size), paint(rng, 0.5))
