"""Which predicates bear on which, through the rules."""

import math
from collections import Counter, defaultdict
from itertools import chain, product

from psllite._util.display import clip, counted
from psllite.analysis.report.charts import svg, text
from psllite.grounding import Potentials
from psllite.language import Atom, LogicalRule

_MOST_PREDICATES = 60
_ROW, _HALF_HEIGHT, _LETTER, _GAP = 30, 11, 7.0, 110
_ARROW = (
    '<defs><marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" '
    'markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z"/></marker></defs>'
)


def influences(potentials: Potentials) -> dict[tuple[str, str], dict[int, str]]:
    """The rules that lead from one predicate to another, each by its number and its label.

    A rule leads from its body to its inferred head; otherwise to each inferred atom in it.
    """
    edges: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for index, rule in enumerate(potentials.program.rules):
        atoms = list(rule.atoms())
        heads = [atom for atom in atoms if atom.key in potentials.columns]
        if isinstance(rule, LogicalRule):
            written = {id(part.atom) for part in rule.head if isinstance(part.atom, Atom)}
            heads = [atom for atom in heads if id(atom) in written] or heads
        uses = Counter(atom.key for atom in atoms)
        for source, head in product(uses, dict.fromkeys(atom.key for atom in heads)):
            if source != head or uses[head] > 1:
                edges[source, head][index] = rule.name or str(index)
    return edges


def draw(potentials: Potentials) -> str:
    """Observed predicates on the left, inferred ones on the right."""
    edges, inferred = influences(potentials), potentials.columns
    spelt: dict[str, str] = {}
    for atom in chain.from_iterable(rule.atoms() for rule in potentials.program.rules):
        spelt.setdefault(atom.key, atom.predicate)
    degree = Counter(chain.from_iterable(edges))
    drawn = sorted(spelt, key=lambda key: (key not in inferred, -degree[key]))[:_MOST_PREDICATES]
    names = {key: clip(name, 28) for key, name in spelt.items() if key in drawn}
    edges = {pair: rules for pair, rules in edges.items() if names.keys() >= set(pair)}
    right = [key for key in names if key in inferred]

    def pull(key: str) -> float:
        rows = [row for row, head in enumerate(right) if (key, head) in edges]
        return sum(rows) / max(1, len(rows))

    # Beside their successors, so that few edges cross.
    left = sorted((key for key in names if key not in inferred), key=pull)
    width = _LETTER * max(map(len, names.values()), default=0) + 16
    height = _ROW * max(len(left), 1.6 * len(right), 1)
    xs = {key: 1 + (width + _GAP) * bool(left and key in right) for key in names}
    ys = {
        key: height * (place + 0.5) / len(side)
        for side in (left, right)
        for place, key in enumerate(side)
    }
    parts = [_ARROW]
    for (source, head), rules in edges.items():
        x, y, end = xs[source] + width, ys[source], ys[head]
        if source == head:
            path = f"M{x} {y - 5:.1f}c26 -14 26 24 0 10"
        elif source in right:
            reach = 30 + 50 * abs(end - y) / height + 10 * (end < y)
            path = f"M{x} {y:.1f}C{x + reach:.1f} {y:.1f} {x + reach:.1f} {end:.1f} {x} {end:.1f}"
        else:
            end += (y - end) / height * _HALF_HEIGHT * 1.5
            path = f"M{x} {y:.1f}C{x + 55} {y:.1f} {x + 55} {end:.1f} {xs[head]} {end:.1f}"
        label = clip(f"rules {', '.join(rules.values())}")
        thickness = 1 + math.log2(len(rules)) / 2
        parts.append(
            f'<path class="edge" d="{path}" stroke-width="{thickness:.1f}" '
            f'marker-end="url(#arrow)"><title>{label}</title></path>'
        )
    for key, name in names.items():
        parts.append(
            f'<g class="{"open" if key in right else "closed"}"><rect x="{xs[key]}" '
            f'y="{ys[key] - _HALF_HEIGHT:.1f}" width="{width}" height="{2 * _HALF_HEIGHT}" rx="5"/>'
            f"{text(xs[key] + width / 2, ys[key] + 4, name)}</g>"
        )
    hidden = len(spelt) - len(names)
    more = f", without {counted(hidden, 'more predicate')}" if hidden else ""
    chart = svg(max(360, 2 * width + _GAP + 72), height, "Predicate graph", parts)
    return (
        f'<figure id="graph"><figcaption>Predicates{more} <span class="key high">inferred</span>'
        f"</figcaption>{chart}</figure>"
    )
