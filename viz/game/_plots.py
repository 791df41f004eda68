"""The latent map and the curves, as coordinates for the templates' SVG."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import contourpy
import numpy as np
from matplotlib.ticker import MaxNLocator

from polycaption.core.mhcg._listener import Plane
from polycaption.viz.game._record import Record

MAP, CURVE = (520, 230), (420, 170)


def _scale(low: float, high: float, start: float, stop: float) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / ((high - low) or 1) * (stop - start), 1)


def latent_map(plane: Plane) -> dict[str, Any]:
    x, y = _scale(plane.xs[0], plane.xs[-1], 0, MAP[0]), _scale(plane.ys[0], plane.ys[-1], MAP[1], 0)
    contours = contourpy.contour_generator(plane.xs, plane.ys, plane.log_ratio, fill_type="OuterOffset")
    outlines: Any = contours.filled(-1e-3, np.inf)
    rings = [ring for points, cuts in zip(*outlines, strict=True) for ring in np.split(points, cuts[1:-1])]
    spots = {name: getattr(plane, name) for name in ("held", "proposal", "photo")}
    return {
        "size": MAP,
        "wins": " ".join("M" + " ".join(f"{x(a)},{y(b)}" for a, b in ring) + "Z" for ring in rings),
        "spots": {
            name: (x(s.x), y(s.y), round(x(s.x + s.across) - x(s.x), 1), round(y(s.y) - y(s.y + s.up), 1))
            for name, s in spots.items()
        },
    }


@dataclass(frozen=True)
class Line:
    agent: str
    twin: bool
    values: Mapping[int, float]


def curves(record: Record, reached: int, twin: Record | None) -> dict[str, dict[str, Any]]:
    """The twin's go as far as the game's own."""
    own = record.summaries(reached)
    if not own:
        return {}
    games = [(False, own), *([(True, twin.summaries(len(twin.frames))[: len(own)])] if twin else [])]
    accepted, joint = [], []
    for is_twin, rounds in games:
        for name, first in record.start.joint_log_likelihood.items():
            accepted.append(Line(name, is_twin, {s.round: 100 * s.acceptance[name] for s in rounds}))
            joint.append(Line(name, is_twin, {0: first, **{s.round: s.joint_log_likelihood[name] for s in rounds}}))
    values = [value for line in joint for value in line.values.values() if np.isfinite(value)] or [0]
    ticks = list(MaxNLocator(4).tick_values(min(values), max(values)))
    return {"acceptance": _plot(accepted, [0, 25, 50, 75, 100], len(own)), "joint": _plot(joint, ticks, len(own))}


def _plot(lines: list[Line], ticks: list[float], rounds: int) -> dict[str, Any]:
    x, y = _scale(0, rounds, 62, CURVE[0] - 14), _scale(ticks[0], ticks[-1], CURVE[1] - 26, 8)
    return {
        "size": CURVE,
        "lines": [(line, [(x(n), y(value), n, value) for n, value in line.values.items()]) for line in lines],
        "ticks": [(y(tick), tick) for tick in ticks],
        "rounds": [(x(n), n) for n in range(0, rounds + 1, 1 + rounds // 12)],
    }
