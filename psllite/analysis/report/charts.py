"""The report's histograms and convergence plot, as inline SVG."""

import html
import math
from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Floats
from psllite.solvers.solution import Check

_WIDTH, _HEIGHT = 360, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 346, 10, 146
_BINS = 20
_THINNEST = 1.5  # so that a rare class stays visible
_MOST_POINTS = 300
_FLOOR = 1e-12


def svg(width: float, height: float, label: str, parts: Sequence[str]) -> str:
    return (
        f'<svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{html.escape(label)}">'
        f"{''.join(parts)}</svg>"
    )


def text(x: float, y: float, content: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{html.escape(content)}</text>'


def _x(share: float) -> float:
    return _LEFT + share * (_RIGHT - _LEFT)


def _y(share: float) -> float:
    return _BOTTOM - share * (_BOTTOM - _TOP)


def _axes(across: dict[float, str], up: dict[float, str]) -> list[str]:
    """Labels by their share of the axis."""
    parts = [text(_x(share), _BOTTOM + 16, label) for share, label in across.items()]
    for share, label in up.items():
        parts.append(f'<path class="grid" d="M{_LEFT} {_y(share):.1f}H{_RIGHT}"/>')
        parts.append(text(_LEFT - 6, _y(share) + 4, label, "end"))
    return parts


def _figure(caption: str, legend: dict[str, str], parts: Sequence[str]) -> str:
    keys = "".join(f' <span class="key {style}">{name}</span>' for style, name in legend.items())
    chart = svg(_WIDTH, _HEIGHT, caption, parts)
    return f"<figure><figcaption>{html.escape(caption)}{keys}</figcaption>{chart}</figure>"


def histogram(name: str, values: Floats, truth: Floats) -> str:
    """A predicate's values, stacked by which side of 0.5 their truth is on."""
    groups = {"high": truth >= 0.5, "low": truth < 0.5, "plain": np.isnan(truth)}
    bins = np.clip((np.round(values, 4) * _BINS).astype(int), 0, _BINS - 1)
    counts = {style: np.bincount(bins[rows], minlength=_BINS) for style, rows in groups.items()}
    tallest = int(np.bincount(bins).max())
    ticks = {share: f"{share:g}" for share in (0, 0.25, 0.5, 0.75, 1)}
    parts = _axes(ticks, {0: "0", 1: f"{tallest:,}"})
    tops = np.full(_BINS, float(_BOTTOM))
    for style, own in counts.items():
        for place in np.flatnonzero(own).tolist():
            height = max(_BOTTOM - _y(own[place] / tallest), _THINNEST)
            tops[place] -= height
            parts.append(
                f'<rect class="{style}" x="{_x(place / _BINS) + 0.5:.1f}" y="{tops[place]:.1f}" '
                f'width="{(_RIGHT - _LEFT) / _BINS - 1:.1f}" height="{height:.1f}">'
                f"<title>{own[place]:,} from {place / _BINS:g}</title></rect>"
            )
    names = {"high": "truth ≥ 0.5", "low": "truth &lt; 0.5", "plain": "no truth"}
    legend = {style: names[style] for style, rows in groups.items() if rows.any()}
    return _figure(name, {} if groups["plain"].all() else legend, parts)


def convergence(history: Sequence[Check]) -> str:
    """The relative gap, and any violation of the hard rules, on a log scale."""
    if not history:
        return ""
    picks = np.unique(np.linspace(0, len(history) - 1, _MOST_POINTS).round().astype(int))
    iterations, _, gaps, violations = np.array([history[pick] for pick in picks], float).T
    series = {"high": gaps, "low": violations} if violations.max() > _FLOOR else {"high": gaps}
    logs = {
        style: np.log10(np.clip(np.nan_to_num(line, nan=np.inf), _FLOOR, 1 / _FLOOR))
        for style, line in series.items()
    }
    low = math.floor(min(line.min() for line in logs.values()))
    high = max(low + 1, math.ceil(max(line.max() for line in logs.values())))
    powers = range(high, low - 1, -math.ceil((high - low) / 5))
    last = max(int(iterations[-1]), 1)
    parts = _axes(
        {0: "0", 0.5: "iterations", 1: f"{last:,}"},
        {(power - low) / (high - low): f"1e{power}" for power in powers},
    )
    for style, line in logs.items():
        xs, ys = map(_x, iterations / last), map(_y, (line - low) / (high - low))
        points = list(zip(xs, ys, strict=True))
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline class="{style}" points="{path}"/>')
        x, y = points[-1]
        parts.append(f'<circle class="{style}" cx="{x:.1f}" cy="{y:.1f}" r="3"/>')
    names = {"high": "relative gap", "low": "worst hard violation"}
    return _figure("Convergence", {style: names[style] for style in series}, parts)
