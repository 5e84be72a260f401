"""How constants and numbers are written in a rule."""

_ESCAPED = str.maketrans({"\\": r"\\", "'": r"\'", "\t": r"\t", "\n": r"\n", "\r": r"\r"})


def quote(text: str) -> str:
    """A constant as it is written in a rule."""
    return f"'{text.translate(_ESCAPED)}'"


def format_number(number: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(number) + 0.0).replace("e+", "e")


def format_entry(constants: tuple[str, ...], weight: float) -> str:
    """An entry of a table of weights."""
    key = ", ".join(map(quote, constants))
    return f"{key if len(constants) == 1 else f'({key})'}: {format_number(weight)}"
