"""One layout for explanations and conflicts: headed lists, as text or as HTML."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from psllite._util.display import printable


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
        return printable("\n\n".join(map(_as_text, self._sections())))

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
