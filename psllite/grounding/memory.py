"""Refusing a grounding that would not fit in memory, before it is made."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from psllite.errors import LimitError, OptionError
from psllite.grounding.forms import Form
from psllite.grounding.joins.plans import Plan, sample
from psllite.grounding.queries import Matches
from psllite.grounding.rows import sums
from psllite.grounding.rows.assembly import assemble
from psllite.grounding.rows.pieces import Piece

_SOLVER_BYTES = 24  # what the solvers keep for each row
_SUMMAND_BYTES = 64  # at the peak of merging a sum's atoms
_SAMPLE_ROWS = 50_000
_MOST_SAMPLE_ROWS = 2_000_000
_NEGLIGIBLE = 0.05  # of the limit, for all the plans that are not sampled
_SHARE = 0.8
_UNKNOWN_MEMORY = 16 * 10**9
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def limit_in_bytes(limit: float | str | None) -> float:
    """Read a number of bytes or a size such as ``"4GB"``. None is 80% of this machine's memory."""
    if limit is None:
        return _SHARE * _machine_memory()
    size = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?|inf)\s*([kmgt]?)i?b?\s*", str(limit).lower())
    if size is None or not float(size[1]) > 0:
        raise OptionError(f"the memory limit must be a size such as 500MB or 4GB, not {limit!r}")
    return float(size[1]) * _UNITS[size[2]]


def _machine_memory() -> int:
    sizes = []
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):  # a container's share
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text(encoding="ascii")))
    return min(sizes, default=_UNKNOWN_MEMORY)


def within_limit(plans: Mapping[Form, list[Plan]], limit: float) -> Mapping[Form, list[Plan]]:
    """Raise `LimitError` if the rules would pass the limit.

    Plans whose ceiling leaves that in doubt are sampled, and come back with a truer size.
    """
    ceilings = {plan: _ceiling(form, plan) for form in plans for plan in plans[form]}
    if sum(ceilings.values()) <= limit:
        return plans
    negligible = _NEGLIGIBLE * limit / len(ceilings)
    sized: dict[Form, list[Plan]] = {form: [] for form in plans}
    needs, counts = dict.fromkeys(plans, 0.0), dict.fromkeys(plans, 0.0)
    for form in plans:
        for plan in plans[form]:
            if ceilings[plan] > negligible:
                # Thinning the first table could lose a hub, which is one row of it.
                first = len(plan.scans[plan.order[0]].selection)
                rows, scale = sample(plan, min(_SAMPLE_ROWS + first, _MOST_SAMPLE_ROWS))
                need, count = _measure(Matches.of(form, rows))
                needs[form] += scale * need
                counts[form] += scale * count
                plan = replace(plan, size=max(plan.size, scale * len(rows[0])))
            sized[form].append(plan)
    if (total := sum(needs.values())) > limit:
        worst = max(needs, key=needs.__getitem__)
        detail = f"this rule has about {counts[worst]:,.0f} ground rules ({_show(needs[worst])})"
        raise too_large(worst, f"grounding would need about {_show(total)}; {detail}", limit)
    return sized


def too_large(form: Form, problem: str, limit: float) -> LimitError:
    return LimitError(
        f"{problem}. The memory limit is {_show(limit)}: add an atom that narrows the rule's "
        "bindings, or raise the limit (--memory-limit, memory_limit=)",
        form.rule.location,
    )


def _ceiling(form: Form, plan: Plan) -> float:
    summands = sum(len(form.listing(slot.atom)) for slot in form.slots if slot.summed)
    row = _SOLVER_BYTES + 8 + 4 * (len(form.slots) + len(form.variables))
    return plan.ceiling() * (row + _SUMMAND_BYTES * summands)


def _measure(matches: Matches) -> tuple[float, int]:
    """The bytes and the ground rules that some bindings give."""
    if not matches.form.has_sums:
        pieces = assemble(matches, lambda plan: sample(plan, _SAMPLE_ROWS)[0]).pieces
        return sum(map(bytes_for, pieces)), sum(len(piece.block) for piece in pieces)
    summands = 0.0
    for slot in matches.form.slots:
        for plan in sums.summed_plans(matches, slot) if slot.summed else ():
            found, more = sample(plan, _SAMPLE_ROWS)
            summands += len(found[0]) * more
    return _SUMMAND_BYTES * summands + _SOLVER_BYTES * matches.size, matches.size


def bytes_for(piece: Piece) -> int:
    return piece.nbytes + _SOLVER_BYTES * len(piece.block)


def _show(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
