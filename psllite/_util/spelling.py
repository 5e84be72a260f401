"""Finding the name that was meant."""

from collections.abc import Iterable


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that is most like ``name``, ignoring case, if any is close."""
    import difflib  # Only a run with a mistake needs it.

    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message: ``"; did you mean Friend?"``, or nothing."""
    match = nearest(name, known, cutoff)
    return f"; did you mean {match}?" if match else ""
