"""Which predicates bear on which, through the rules."""

from __future__ import annotations

import html
import math
from itertools import product

import networkx as nx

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


def predicate_graph(potentials: Potentials) -> nx.DiGraph:
    """Edges lead from a rule's body to its inferred head; otherwise to each inferred atom in it."""
    graph = nx.DiGraph()
    for index, rule in enumerate(potentials.program.rules):
        atoms = list(rule.atoms())
        for atom in atoms:
            if atom.key not in graph:
                graph.add_node(atom.key, name=atom.predicate, open=atom.key in potentials.columns)
        heads = [atom for atom in atoms if atom.key in potentials.columns]
        if isinstance(rule, LogicalRule):
            written = {id(part.atom) for part in rule.head if isinstance(part.atom, Atom)}
            heads = [atom for atom in heads if id(atom) in written] or heads
        for source, head in product(atoms, heads):
            if source is not head:
                graph.add_edge(source.key, head.key)
                graph.edges[source.key, head.key].setdefault("rules", set()).add((index, rule.name))
    return graph


def draw(graph: nx.DiGraph) -> str:
    """Observed predicates on the left, inferred ones on the right."""
    ranked = sorted(graph, key=lambda key: (not graph.nodes[key]["open"], -graph.degree(key)))
    hidden = set(ranked[_MOST_PREDICATES:])
    graph = nx.restricted_view(graph, hidden, [])
    right = [key for key in graph if graph.nodes[key]["open"]]
    left = [key for key in graph if key not in right]

    def pull(key: str) -> float:
        return sum(map(right.index, graph.successors(key))) / max(1, graph.out_degree(key))

    left.sort(key=pull)  # beside their successors, so that few edges cross
    names = {key: clip(graph.nodes[key]["name"], 28) for key in graph}
    width = _LETTER * max(map(len, names.values()), default=0) + 16
    height = _ROW * max(len(left), 1.6 * len(right), 1)
    xs = {key: 1 + (width + _GAP) * bool(left and key in right) for key in graph}
    ys = {
        key: height * (place + 0.5) / len(side)
        for side in (left, right)
        for place, key in enumerate(side)
    }
    parts = [_ARROW]
    for source, head, rules in graph.edges(data="rules"):
        x, y, end = xs[source] + width, ys[source], ys[head]
        if source == head:
            path = f"M{x} {y - 5:.1f}c26 -14 26 24 0 10"
        elif source in right:
            reach = 30 + 50 * abs(end - y) / height + 10 * (end < y)
            path = f"M{x} {y:.1f}C{x + reach:.1f} {y:.1f} {x + reach:.1f} {end:.1f} {x} {end:.1f}"
        else:
            end += (y - end) / height * _HALF_HEIGHT * 1.5
            path = f"M{x} {y:.1f}C{x + 55} {y:.1f} {x + 55} {end:.1f} {xs[head]} {end:.1f}"
        label = clip(f"rules {', '.join(name or str(index) for index, name in sorted(rules))}")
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
    more = html.escape(f", without {counted(len(hidden), 'more predicate')}") if hidden else ""
    chart = svg(max(360, 2 * width + _GAP + 72), height, "Predicate graph", parts)
    return (
        f'<figure id="graph"><figcaption>Predicates{more} <span class="key high">inferred</span>'
        f"</figcaption>{chart}</figure>"
    )
