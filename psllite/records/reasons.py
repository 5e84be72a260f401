"""What a linking model learned, and why it joined two records, as data and as text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from psllite._util.display import counted, one_line, text_table
from psllite.records.evidence import Evidence
from psllite.records.frames import column_named, text_of
from psllite.records.rules import LinkRules

_WIDEST = 32
_MOST_LINKS = 5


class FieldReason(NamedTuple):
    """``log_odds`` is what the field's ``level`` adds for the pair. Without a level it adds 0."""

    field: str
    left: str
    right: str
    level: str | None
    log_odds: float


@dataclass(frozen=True)
class Reasons:
    """``probability`` is None for records that were no candidates.

    ``others`` is the log-odds that rivals and other rules add to the ``prior`` and the ``fields``.
    ``known`` is what a person said of the pair, and ``links`` are the two records' other links.
    """

    left: str
    right: str
    joined: bool
    probability: float | None
    prior: float
    fields: list[FieldReason]
    others: float
    known: bool | None
    links: list[tuple[str, str, float]]

    def __repr__(self) -> str:
        rows: list[list[object]] = [
            [field, _cut(left), _cut(right), level or "missing", _round(odds)]
            for field, left, right, level, odds in self.fields
        ]
        rows.append(["(prior)", "", "", "", _round(self.prior)])
        if abs(self.others) >= 0.05 and self.known is None:
            rows.append(["(rivals and rules)", "", "", "", _round(self.others)])
        lines = [
            self._verdict(),
            text_table(["", self.left, self.right, "level", "log-odds"], rows),
        ]
        lines += [one_line(f"Also linked: {a} and {b}, at {p:.3f}.") for a, b, p in self.links]
        return "\n".join(lines)

    def _verdict(self) -> str:
        said = one_line(f"{self.left} and {self.right} are {'' if self.joined else 'not '}joined")
        if self.known is not None:
            return f"{said}: they are a known pair."
        if self.probability is None:
            why = "by way of other records. They" if self.joined else "as they"
            return f"{said}, {why} were no candidates: other records are nearer to both."
        said += f"; the pair's probability is {self.probability:.3f}."
        if self.joined != (self.probability > 0.5) and abs(self.probability - 0.5) > 0.01:
            said += " Their other pairs outweigh it."
        return said


def side_by_side(evidence: Evidence, left: int, right: int) -> list[tuple[str, str, str]]:
    """The fields first, and then the columns that are in none."""
    known, records = evidence.known, []
    for side, row in enumerate((left, right)):
        table, at = known.tables[-side], row - known.starts[side]
        names = evidence.columns.names[-side]
        records.append({name: text_of(column_named(table, name).cell(at)) for name in names})
    rows = []
    for name, field in evidence.fields.items():
        sides = zip(records, field, strict=True)
        a, b = (" ".join(filter(None, (cells.pop(n, "") for n in own))) for cells, own in sides)
        rows.append((name, a, b))
    rest = records[0] | records[1]
    return rows + [(name, records[0].get(name, ""), records[1].get(name, "")) for name in rest]


def explain(
    evidence: Evidence,
    rules: LinkRules,
    rows: tuple[int, int],
    odds: float | None,
    joined: bool,
    known: bool | None,
    links: Iterable[tuple[int, int, float]],
) -> Reasons:
    """``odds`` are the pair's final log-odds, if it was a candidate."""
    pair = int(evidence.find(evidence.known.keys(np.array(rows[:1]), np.array(rows[1:])))[0])
    texts = {name: (a, b) for name, a, b in side_by_side(evidence, *rows)}
    levels, worths = {}, []
    for name in filter(evidence.levels.__contains__, rules.fields):
        names, codes = evidence.levels[name]
        levels[name] = level = names[codes[pair]] if codes[pair] >= 0 else None
        worths.append(0 * rules.priors if level is None else rules.worths(name, [level])[0])
    totals = sum(worths, rules.priors)
    rival = int(totals.argmin())  # The fields are weighed against the likelier of the other kinds.
    fields = [
        FieldReason(name, *texts.get(name, ("", "")), level, float(worth[rival]))
        for (name, level), worth in zip(levels.items(), worths, strict=True)
    ]
    alone, ids = float(totals[rival]), evidence.known.ids
    # Log-odds are capped far beyond any doubt, and the cap is no reason.
    capped = odds is None or (np.isfinite(odds) and min(odds * np.sign(alone), abs(alone)) > 25)
    likeliest = sorted(links, key=lambda link: -link[2])[:_MOST_LINKS]
    return Reasons(
        left=ids[rows[0]],
        right=ids[rows[1]],
        joined=joined,
        probability=None if odds is None else float(expit(odds)),
        prior=float(rules.priors[rival]),
        fields=fields,
        others=0.0 if odds is None or capped else odds - alone,
        known=known,
        links=[(ids[a], ids[b], float(chance)) for a, b, chance in likeliest],
    )


def summary(
    evidence: Evidence, rules: LinkRules, counts: Mapping[str, int], saved: bool
) -> dict[str, Any]:
    fields = {}
    for name in filter(evidence.levels.__contains__, rules.fields):
        names, codes = evidence.levels[name]
        met = [names[at] for at in np.flatnonzero(np.bincount(codes[codes >= 0])).tolist()]
        fields[name] = dict(zip(met, rules.worths(name, met)[:, 0].round(2).tolist(), strict=True))
    return {
        "records": list(map(len, evidence.known.tables)),
        "ids": [None if name is None else str(name) for name in evidence.known.id_columns],
        "candidates": len(evidence),
        **counts,
        "weights": "saved" if saved else "learned" if evidence.enough else "guessed",
        "one_partner": rules.sides("once") + rules.sides("rivals"),
        "prior": round(float(rules.priors[0]), 2),
        "fields": fields,
    }


def summary_text(found: Mapping[str, Any]) -> str:
    kind = "cluster" if "clusters" in found else "link"
    sizes = " and ".join(counted(size, "record") for size in found["records"])
    candidates = counted(found["candidates"], "candidate pair")
    lines = [f"{counted(found[f'{kind}s'], kind)} from {sizes}, out of {candidates}."]
    if None in found["ids"] and any(found["records"]):
        lines.append("Where a table has no column of ids, its rows are numbered from 1.")
    if found["weights"] == "guessed" and found["candidates"]:
        lines.append("There are too few likely pairs to learn from, so the weights are guesses.")
    if sides := found["one_partner"]:
        whose = "A record" if len(sides) == 2 else f"A {sides[0]} record"
        lines.append(f"{whose} is expected to have one partner at most.")
    rows = []
    for name, worths in found["fields"].items():
        if worths:
            worst, best = (pick(worths, key=worths.get) for pick in (min, max))
            rows.append([name, best, _round(worths[best]), worst, _round(worths[worst])])
    if rows:
        header = ["field", "most for", "log-odds", "most against", "log-odds"]
        lines += ["", text_table(header, rows)]
    return "\n".join(lines)


def _cut(text: str) -> str:
    return text if len(text) <= _WIDEST else f"{text[: _WIDEST - 1]}…"


def _round(odds: float) -> float:
    return round(odds, 1) + 0.0
