"""What a what-if edit did to the answer."""

from dataclasses import dataclass

import numpy as np

from psllite._util.display import clip, counted
from psllite.analysis.outline import Line, Outlined, Section
from psllite.analysis.summary import without_noise
from psllite.grounding import GroundAtom
from psllite.grounding.trace import truth_value
from psllite.problem import Status
from psllite.questions import Solved
from psllite.relational import keys

# Two optimal answers may differ by this much through the solver's tolerance alone.
_MOVED = 2e-3
_MOST_MOVES = 10


@dataclass(frozen=True)
class Move:
    """``before`` is None for a new target."""

    atom: GroundAtom
    before: float | None
    after: float


@dataclass(frozen=True, repr=False)
class Changes(Outlined):
    """How many targets ``moved`` or are new, and the ``largest`` moves."""

    before: Solved
    after: Solved
    moved: int
    largest: tuple[Move, ...]

    def _sections(self) -> list[Section]:
        heading = f"With the edits: {_verdict(self.before)} -> {_verdict(self.after)}"
        if not (self.before.refusal or self.after.refusal):
            heading += f"; {counted(self.moved, 'target')} changed"
        lines = [
            Line(
                f"{'new' if move.before is None else truth_value(move.before)} -> "
                f"{truth_value(move.after):6}",
                clip(move.atom),
            )
            for move in self.largest
        ]
        return [Section(heading, lines)]


def _verdict(solved: Solved) -> str:
    objective = solved.certificate.objective
    if solved.status is Status.OPTIMAL and objective is not None:
        return f"objective {without_noise(objective, solved.potentials.program.rules):.6g}"
    return str(solved.status)


def changes(before: Solved, after: Solved) -> Changes:
    """``after`` must come from updating ``before``, so that they number constants alike."""
    if before.refusal or after.refusal:
        return Changes(before, after, 0, ())
    old, new, now = before.potentials, after.potentials, after.solution.values
    earlier = np.full(len(now), np.nan)
    for key in new.columns.keys() & old.columns.keys():
        ours, theirs = (list(p.catalog.listings[key].target_atoms.ids) for p in (new, old))
        values = np.append(before.solution.values[old.columns[key]], np.nan)
        earlier[new.columns[key]] = values[keys.find(ours, theirs)]
    steps = np.nan_to_num(np.abs(now - earlier), nan=np.inf)
    moved = np.flatnonzero(steps > _MOVED)
    largest = tuple(
        Move(new.atom(i), None if np.isnan(earlier[i]) else earlier.item(i), now.item(i))
        for i in moved[np.argsort(-steps[moved], kind="stable")[:_MOST_MOVES]].tolist()
    )
    return Changes(before, after, len(moved), largest)
