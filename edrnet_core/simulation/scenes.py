"""Random streets and rooms. The line y = 0 is kept clear for the rig."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from edrnet_core.simulation import props
from edrnet_core.simulation.props import colour, log_uniform, paint
from edrnet_core.simulation.solids import BOX, ELLIPSOID, MOTTLED, STRIPES, TILES, Builder, Material

Prop = Callable[[Builder, Generator], None]


@dataclass(frozen=True)
class Scene:
    solids: np.ndarray  # of dtype SOLID
    sun: np.ndarray  # (3,) towards the sun; its length is its share of the light
    sky: np.ndarray  # (3,) RGB


def street(rng: Generator, start: float = 0.0, end: float = 110.0) -> Scene:
    """A road along x, from `start` to `end` metres, through anything from a town to a wood."""
    scene = Builder()
    soil = props.foliage(rng, 1).colour if rng.random() < 0.6 else colour(rng)
    middle, length = (start + end) / 2, end - start + 200
    scene.add(BOX, (middle, 0, -0.52), (length + 400, 600, 1), Material(soil, period=2, roughness=0.6))
    right, left = rng.uniform(2, 7), rng.uniform(2.5, 11)
    markings = (STRIPES, STRIPES, TILES, MOTTLED)[rng.integers(4)]
    tarmac = Material(colour(rng, 0.1), [rng.uniform(0.5, 1)] * 3, markings, rng.uniform(2, 4), rng.uniform(0.05, 0.3))
    scene.add(BOX, (middle, (left - right) / 2, -0.5), (length, left + right, 1), tarmac)

    def line(prop: Prop, gap: float, lateral: tuple[float, float], yaw: float = 0.0, twist: float = 0.0) -> None:
        x = start + rng.uniform(0, gap)
        while x < end:
            scene.move_to(x, lateral[0] + rng.random() * (lateral[1] - lateral[0]), yaw + rng.normal(0, twist))
            prop(scene, rng)
            x += gap * rng.uniform(0.7, 1.6)

    for side, edge in ((1, left), (-1, right)):
        _verge(scene, rng, middle, length, side, edge)
        setback = edge + log_uniform(rng, 2.5, 25)
        rows: list[tuple[float, Prop, float, float, float, float]] = [
            # chance, prop, least gap, nearest and farthest from the rig's line, scatter of heading
            (0.6, props.car, 5.5, max(edge - 1, 2.4), max(edge - 0.5, 2.6), 0.05),
            (0.25, props.car, 6, edge + 2, edge + 25, 1.5),
            (0.2, props.truck, 25, 3.2, edge + 6, 0.05),
            (0.65, props.tree, 6, edge + 1.5, edge + 4, 0),
            (0.7, props.tree, 2.5, setback + 2, setback + 35, 0),
            (0.6, props.bush, 3, edge + 3, setback + 12, 0),
            (0.85, props.pole, 8, edge + 0.2, edge + 4, 0.5),
            (0.4, props.person, 7, 1.2, edge + 4, 2),
            (0.5, props.clutter, 6, edge, setback + 2, 1),
            (0.55, props.barrier, 15, setback - 1.5, setback - 1, 0.02),
            (0.2, props.barrier, 20, edge + 18, edge + 35, 1.2),
            (0.65, props.building, 14, setback, setback + 4, 0.04),
        ]
        for chance, prop, gap, near, far, twist in rows:
            if rng.random() < chance:
                line(prop, gap * log_uniform(rng, 1, 3), (side * near, side * far), (side < 0) * np.pi, twist)
    for _ in range(rng.integers(2, 14)):  # what closes the view ahead
        scene.move_to(end - rng.uniform(0, 60), rng.uniform(-35, 35), -np.pi / 2 + rng.normal(0, 0.3))
        (props.building, props.tree, props.tree, props.bush)[rng.integers(4)](scene, rng)
    for _ in range(rng.integers(3)):  # traffic ahead
        scene.move_to(end - rng.uniform(30, 103), rng.uniform(-2, 4), rng.normal(0, 0.1))
        props.car(scene, rng)
    return _lit(scene, rng, rng.uniform(0.1, 0.85))


def room(rng: Generator) -> Scene:
    """A furnished room or corridor that stretches along x from the origin."""
    scene = Builder()
    length, width, tall = log_uniform(rng, 3, 18), log_uniform(rng, 2.2, 10), rng.uniform(2.4, 4)
    for z in (-0.05, tall):
        scene.add(BOX, (0, 0, z), (80, 80, 0.1), paint(rng))
    scene.add(BOX, (length, 0, tall / 2), (0.1, 80, tall), paint(rng, 2))
    for side in (-1, 1):
        scene.add(BOX, (0, side * width / 2, tall / 2), (80, 0.1, tall), paint(rng, 2))
        for _ in range(rng.integers(6)):  # pictures, doors and shelves
            size = (rng.uniform(0.4, 1.5), log_uniform(rng, 0.11, 1), rng.uniform(0.2, 2))
            scene.add(BOX, (rng.uniform(1, length), side * width / 2, rng.uniform(0.8, 2)), size, paint(rng, 0.4, 1))
    furniture = (props.table, props.table, props.cabinet, props.cabinet, props.clutter, props.person)
    for _ in range(int(rng.uniform(0.15, 0.6) * min(length * width, 60)) + 2):
        yaw = rng.uniform(0, 6.3) if rng.random() < 0.4 else 0
        scene.move_to(rng.uniform(1.8, length), rng.uniform(-0.5, 0.5) * width, yaw)
        furniture[rng.integers(len(furniture))](scene, rng)
    return _lit(scene, rng, rng.uniform(0.15, 0.5))


def _verge(scene: Builder, rng: Generator, middle: float, length: float, side: int, edge: float) -> None:
    """Kerbs, grass, rails, banks and mounds: the ground is rarely one plane."""
    scene.move_to(middle, side * edge)
    width = rng.uniform(1, 4)
    if rng.random() < 0.7:
        scene.add(BOX, (0, side * width / 2, 0), (length, width, rng.uniform(0.1, 0.35)), paint(rng, 0.7, 0.2))
    if rng.random() < 0.5:
        grass = replace(props.foliage(rng, 0.05), density=rng.uniform(0.1, 0.6))
        scene.add(BOX, (0, side * (width + 10), 0), (length, 20, log_uniform(rng, 0.1, 0.8)), grass)
    if rng.random() < 0.2:
        for rail in range(rng.integers(2, 6)):
            scene.add(BOX, (0, side * (width + 1.4 * rail + 0.5), 0), (length, 0.1, 0.35), Material(colour(rng)))
    if rng.random() < 0.3:
        slope = (0, 0, side * log_uniform(rng, 0.03, 0.5))
        scene.add(BOX, (0, side * (width + rng.uniform(2, 12)), -0.5), (length, 30, 1), paint(rng, 2), slope)
    for _ in range(rng.integers(5)):
        place = (rng.uniform(-50, 50), side * rng.uniform(8, 30), 0)
        size = (rng.uniform(8, 40), rng.uniform(5, 14), log_uniform(rng, 0.3, 3))
        scene.add(ELLIPSOID, place, size, Material(props.foliage(rng, 1).colour, roughness=0.7))


def _lit(scene: Builder, rng: Generator, sunshine: float) -> Scene:
    sun = np.array([rng.normal(), rng.normal(), rng.uniform(0.5, 1.5)])
    sky = 1 - rng.random() * np.array([0.6, 0.4, 0.08])
    return Scene(scene.solids(), sun / np.linalg.norm(sun) * sunshine, sky)
