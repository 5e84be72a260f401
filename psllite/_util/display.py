"""Counts and tables, for a terminal and for a notebook."""

from collections.abc import Sequence

from psllite.errors import printable


class Html(str):
    """A cell that is markup already."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    """`printable`, with tabs and line feeds spelt out too: for a cell, a word or a prompt."""
    return printable(text).replace("\t", r"\t").replace("\n", r"\n")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


def text_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, with numbers to the right."""
    lines = [[one_line(_cell(value)) for value in row] for row in (header, *rows)]
    for column in range(len(header)):
        width = max(len(line[column]) for line in lines)
        numeric = any(isinstance(row[column], int | float) for row in rows)
        for line in lines:
            line[column] = line[column].rjust(width) if numeric else line[column].ljust(width)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def html_table(header: Sequence[str], rows: Sequence[Sequence[object]], caption: str = "") -> str:
    """A table in which every cell stays text, unless it is `Html`."""
    import html  # Its table of entities would slow every command's start.

    def cell(tag: str, value: object) -> str:
        side = "right" if isinstance(value, int | float) else "left"
        text = value if isinstance(value, Html) else html.escape(_cell(value))
        return f'<{tag} style="text-align:{side}">{text}</{tag}>'

    title = f"<caption>{html.escape(caption)}</caption>" if caption else ""
    head = "".join(cell("th", name) for name in header)
    body = "".join(f"<tr>{''.join(cell('td', value) for value in row)}</tr>" for row in rows)
    return f"<table>{title}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def clip(text: object, longest: int = 400) -> str:
    """Both ends of a long text, since a rule ends in its head."""
    whole = str(text)
    half = longest // 2
    return whole if len(whole) <= longest else f"{whole[:half]} ... {whole[-half:]}"
