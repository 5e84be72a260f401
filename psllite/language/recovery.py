"""Going on past a rule that has an error, so that one run reports them all."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from itertools import filterfalse
from typing import NamedTuple, TypeVar

from psllite._util.diagnostics import collect
from psllite.errors import Diagnostic, Location, PSLError, RuleError
from psllite.language.rules import Definition, Rule

_T = TypeVar("_T")
_ATTEMPTS = 50


class _Errors(NamedTuple):
    unread: list[PSLError]  # of rules that the parser left out
    unfit: dict[Location, PSLError]  # of rules for it to leave out


_errors: ContextVar[_Errors | None] = ContextVar("errors", default=None)


def diagnose(attempt: Callable[[], _T]) -> tuple[_T | None, list[Diagnostic]]:
    """What the call gives without the rules that have errors, and all that it finds, in order.

    After an error in a rule, it is called again, and each `Program` that it makes lacks that rule.
    """
    errors, outcome = _Errors([], {}), None
    token = _errors.set(errors)
    try:
        with collect(hold=True) as warnings:
            for _ in range(_ATTEMPTS):
                known = len(errors.unfit)
                try:
                    outcome = attempt()
                except PSLError as error:
                    if error.location and error.location.column:
                        errors.unfit.setdefault(error.location, error)
                    elif not errors.unread and not errors.unfit:  # else it may follow from those
                        errors.unread.append(error)
                if len(errors.unfit) == known:
                    break
    finally:
        _errors.reset(token)
    failures = [error.diagnostic for error in (*errors.unread, *errors.unfit.values())]
    if any(map(_position, failures)):  # What is said of the data may be due to the missing rules.
        warnings = [warning for warning in warnings if _position(warning)]
    return outcome, sorted(dict.fromkeys(warnings + failures), key=_position)


def unread_errors() -> list[PSLError] | None:
    """Where the parser may put an error and go on; None if it must raise."""
    errors = _errors.get()
    return errors.unread if errors else None


def refuse(errors: Iterable[RuleError]) -> None:
    """Raise the first error, if there is one. `diagnose` hears of them all."""
    errors, gathered = list(errors), _errors.get()
    if gathered:
        gathered.unfit.update({error.location: error for error in errors if error.location})
    if errors:
        raise errors[0]


def sound(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """Without the rules in which `diagnose` has found an error."""
    errors = _errors.get()
    if not errors or not errors.unfit:
        return rules
    places = sorted(map(_order, errors.unfit))

    def fails(rule: Rule) -> bool:
        if not rule.location or not rule._origin:
            return False
        start, end = _order(rule.location), _order(rule._origin.end)
        return bisect_left(places, start) < bisect_left(places, end)

    kept, dropped = tuple(filterfalse(fails, rules)), list(filter(fails, rules))
    # What reads a definition that is left out would only fail in its turn.
    while lost := {rule.head.key for rule in dropped if isinstance(rule, Definition)}:
        dropped = [rule for rule in kept if any(atom.key in lost for atom in rule.atoms())]
        kept = tuple(rule for rule in kept if all(atom.key not in lost for atom in rule.atoms()))
    return kept


def _order(place: Location) -> tuple[str, int, int]:
    return place.source, place.line, place.column


def _position(diagnostic: Diagnostic) -> tuple[str, int, int] | tuple[()]:
    place = diagnostic.place
    return _order(place) if place and place.column else ()
