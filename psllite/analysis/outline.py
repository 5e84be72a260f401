"""One layout for explanations and conflicts: headed lists, as text or as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from psllite.grounding import GroundAtom

_LONGEST = 400
_MOST_ATOMS = 8


class Line(NamedTuple):
    """A ``figure`` in the margin, the ``text`` it belongs to, and a ``detail`` under that."""

    figure: str
    text: str
    detail: str = ""


class Section(NamedTuple):
    heading: str
    lines: Sequence[Line] = ()


class Outlined:
    """Prints its sections in a terminal and in a notebook."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._sections()))

    def _repr_html_(self) -> str:
        return "".join(map(_as_html, self._sections()))


def _as_text(section: Section) -> str:
    width = max((len(line.figure) + 2 for line in section.lines if line.figure), default=0)
    parts = [section.heading]
    for line in section.lines:
        parts.append(f"{line.figure:>{width}}  {line.text}")
        if line.detail:
            parts.append(f"{'':{width}}    {line.detail}")
    return "\n".join(parts)


def _as_html(section: Section) -> str:
    rows = "".join(
        f'<tr><td style="text-align:right;vertical-align:top">{html.escape(line.figure)}</td>'
        f'<td style="text-align:left"><code>{html.escape(line.text)}</code>'
        + (f"<br><small>{html.escape(line.detail)}</small>" if line.detail else "")
        + "</td></tr>"
        for line in section.lines
    )
    return f"<p><b>{html.escape(section.heading)}</b></p>" + (rows and f"<table>{rows}</table>")


def clip(text: object, longest: int = _LONGEST) -> str:
    """Both ends of a long text, since a rule ends in its head."""
    whole = str(text)
    half = longest // 2
    return whole if len(whole) <= longest else f"{whole[:half]} ... {whole[-half:]}"


def truth_value(value: float) -> str:
    """Four decimals: the solver's tolerance makes any more noise."""
    return f"{round(value, 4) + 0.0:g}"


def atom_value(atom: GroundAtom) -> str:
    assert atom.value is not None
    if atom.column is None:
        return f"{clip(atom)} = {atom.value:g}"
    return f"{clip(atom)} = {truth_value(atom.value)} (inferred)"


def atom_values(atoms: Iterable[GroundAtom]) -> str:
    """Of many atoms, as in a long sum, those with the greatest values."""
    distinct = list(dict.fromkeys(atoms))
    extra = len(distinct) - _MOST_ATOMS
    if extra > 0:
        distinct = sorted(distinct, key=lambda atom: -(atom.value or 0.0))[:_MOST_ATOMS]
    return ", ".join(map(atom_value, distinct)) + (f" and {extra:,} more" if extra > 0 else "")
