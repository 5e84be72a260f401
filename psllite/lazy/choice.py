"""Which rules are grounded lazily, and how a scan reads each."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from psllite.errors import RuleError
from psllite.grounding import ranges
from psllite.grounding.forms import Form, Slot, ordinary
from psllite.grounding.listings import Role
from psllite.grounding.queries import scan
from psllite.language import Atom, Cardinality
from psllite.language.terms import leaves
from psllite.relational import plans

_MANY_ROWS = 1e7  # Below this, one solve of all rows is quicker than several of some.
_ROWS_PER_ATOM = 8  # With fewer, the scans cost about as much as the rows.
_SAMPLE_ROWS = 20_000
_SMALL_COEFFICIENT = 0.01  # A scan takes a rule's excess for a truth value, and ignores tiny ones.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Side:
    """``sign`` times a rule's excess; an equality has two. An ``optional`` slot may be unlisted."""

    sign: float
    constant: float
    coefficients: tuple[float, ...]
    optional: frozenset[int]


def can_scan(form: Form) -> bool:
    """A sum has one row for many atoms, and data coefficients have no order to scan in.

    A row with a negative weight bears on the answer even while it holds.
    """
    if form.has_sums or form.has_numbers or form.has_gaps or _is_negative(form):
        return False
    targets = (slot for slot in form.slots if form.listing(slot.atom).open)
    return any(abs(form.evaluate(slot.coefficient)) >= _SMALL_COEFFICIENT for slot in targets)


def may_be_lazy(form: Form) -> bool:
    """The atoms that a rule adds can drive others, even where its own rows are satisfied."""
    options = form.catalog.options
    reaches = any(not slot.driver and form.listing(slot.atom).open for slot in form.slots)
    return (
        options.lazy != "never" and not (options.unlisted == "add" and reaches) and can_scan(form)
    )


def is_large(form: Form) -> bool:
    """Whether its rows are very many, and need two targets to be high at once, as few do."""
    joined = [slot for slot in form.slots if slot.driver and form.listing(slot.atom).open]
    return len(joined) > 1 and may_be_lazy(form) and rows_saved(form, _MANY_ROWS) > _MANY_ROWS


def rows_saved(form: Form, least: float = 0.0) -> float:
    """About how many rows it has; 0 if at most ``least``, or if they hardly outnumber its atoms.

    A cross product gets 0 too: it is usually a mistake, which the memory limit should show.
    """
    drivers = [slot for slot in form.slots if slot.driver]
    sizes = [len(form.listing(slot.atom)) for slot in drivers]
    least = max(least, _ROWS_PER_ATOM * max(sizes, default=1))
    if math.prod(2 * size for size in sizes) <= least or not _is_joined(drivers):
        return 0.0
    plan = plans.plan([scan(form, slot, Role.LISTED) for slot in drivers])
    size, bound = plan.size, set[str]()
    for step in (plan.scans[index] for index in plan.order):
        if size > least and bound.issuperset(step.variables):  # The plan lets every check pass.
            found, scale = plans.sample(plan, _SAMPLE_ROWS)
            size = len(found[0]) * scale
            break
        bound.update(step.variables)
    return size if size > least else 0.0


def _is_joined(slots: list[Slot]) -> bool:
    groups: list[set[str]] = []
    for names in filter(None, (set(ordinary(slot.atom)) for slot in slots)):
        groups = [g for g in groups if not g & names] + [
            names.union(*(g for g in groups if g & names))
        ]
    return len(groups) <= 1


def sides(form: Form, lazy_keys: Collection[str]) -> list[Side]:
    """An atom of a lazy target is optional unless its being 0 satisfies the row."""
    found = []
    for sign in (1.0, -1.0) if form.equality else (1.0,):
        optional = {
            index
            for index, slot in enumerate(form.slots)
            if not slot.driver or (slot.atom.key in lazy_keys and _violable_at_0(form, slot, sign))
        }
        coefficients = (sign * form.evaluate(slot.coefficient) for slot in form.slots)
        constant = sign * form.evaluate(form.constant)
        found.append(Side(sign, constant, tuple(coefficients), frozenset(optional)))
    return found


def needs_scan(form: Form, lazy_keys: Collection[str]) -> bool:
    """Whether a row with an unlisted lazy target can be violated. It must be possible to find."""
    slots = [slot for slot in form.slots if slot.atom.key in lazy_keys]
    if not can_scan(form):
        for slot in slots:
            if not _only_pushes_down(form, slot):
                kinds = "a sum, or a rule with data coefficients or only tiny ones,"
                raise _unbounded(slot, f"{kinds} may only cap it")
        return False
    needed = False
    for side in sides(form, lazy_keys) if slots else ():
        others = (slot for index, slot in enumerate(form.slots) if index not in side.optional)
        bound = {name for slot in others for name in ordinary(slot.atom)}
        for slot in (form.slots[index] for index in sorted(side.optional)):
            needed |= slot.atom.key in lazy_keys
            if free := [name for name in ordinary(slot.atom) if name not in bound]:
                raise _unbounded(slot, f"this rule bears on it for every {free[0]} that there is")
    return needed


def _violable_at_0(form: Form, slot: Slot, sign: float) -> bool:
    low, high = ranges.of_excess(form, slot, partial(_data_range, form))
    return (high if sign > 0 else -low) > _ROUNDING


def _only_pushes_down(form: Form, slot: Slot) -> bool:
    coefficients = (form.constant, *(one.coefficient for one in form.slots + form.calls))
    counts = any(isinstance(leaf, Cardinality) for each in coefficients for leaf in leaves(each))
    if form.equality or counts or _is_negative(form):
        return False
    least, _ = ranges.of_coefficient(slot.coefficient, partial(_data_range, form))
    return least >= 0 and not _violable_at_0(form, slot, 1.0)


def _data_range(form: Form, atom: Atom) -> ranges.Interval:
    listing = form.catalog.listings.get(atom.key)  # A function has none.
    return listing.extent if listing else (0.0, 1.0)


def _is_negative(form: Form) -> bool:
    return (form.rule.weight or 0.0) < 0


def _unbounded(slot: Slot, reason: str) -> RuleError:
    return RuleError(
        f"{slot.atom.predicate} cannot have lazy targets: {reason}. List its targets, or let a "
        "logical rule say where it may be true",
        slot.atom.location,
    )
