"""What happened to one input."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from psllite.experts.calls import Failure
from psllite.experts.table import UNASKED

if TYPE_CHECKING:
    from psllite.experts.ballot import Ballot


class Proposal(NamedTuple):
    """What a reward function judges. ``candidate`` is None for an unsplit state."""

    step: str
    state: Any
    candidate: Any
    action: Any


class Decision(NamedTuple):
    """The action chosen for a candidate (None is silence), and its normalised Q."""

    candidate: Any
    action: Any
    score: float


class Opinion(NamedTuple):
    """The estimated chance that an expert is right, before and after the step's calls."""

    state: Any
    candidate: Any
    expert: str
    asked: bool
    action: Any
    prior: float
    posterior: float


class Round:
    """One step of an episode."""

    def __init__(self, ballot: Ballot) -> None:
        self._ballot = ballot

    @property
    def step(self) -> str:
        return self._ballot.name

    @property
    def states(self) -> list[Any]:
        """The states that came in, the most promising first."""
        return [state.value for state in self._ballot.states]

    @property
    def asked(self) -> list[tuple[int, str]]:
        """The calls made, as (index into ``states``, expert)."""
        ballot = self._ballot
        return [(state, ballot.experts[expert]) for state, expert in ballot.pairs]

    @property
    def chances(self) -> dict[str, float]:
        """The chance that each expert had of being asked."""
        ballot = self._ballot
        return dict(zip(ballot.experts, ballot.expert_chances.tolist(), strict=True))

    @property
    def decisions(self) -> list[Decision]:
        ballot = self._ballot
        return [
            Decision(ballot.candidates[slot], ballot.options[slot][at], float(ballot.q[slot, at]))
            for slot, at in enumerate(ballot.chosen.tolist())
        ]

    @property
    def opinions(self) -> list[Opinion]:
        """One for each expert and candidate. An expert that failed counts as not asked."""
        ballot = self._ballot
        priors, posteriors = ballot.trust.prior.tolist(), ballot.posterior.tolist()
        actions = ballot.rows.actions.tolist()
        return [
            Opinion(
                ballot.states[state].value,
                ballot.candidates[slot],
                expert,
                action != UNASKED,
                ballot.options[slot][max(action, 0)],
                prior,
                posterior,
            )
            for row, (state, slot) in enumerate(
                zip(ballot.owners.tolist(), ballot.slots, strict=True)
            )
            for expert, action, prior, posterior in zip(
                ballot.experts, actions[row], priors[row], posteriors[row], strict=True
            )
        ]

    def __repr__(self) -> str:
        return f"Round({self.step!r}, asked={self.asked})"


@dataclass(eq=False)
class Episode:
    """A run on one input. ``output`` is None if some step left no state to go on with."""

    output: Any
    rounds: tuple[Round, ...]
    _maker: object = field(default=None, repr=False)
    _learned: bool = field(default=False, repr=False)

    @property
    def calls(self) -> int:
        return sum(len(part._ballot.pairs) for part in self.rounds)

    @property
    def failures(self) -> list[Failure]:
        return [failure for part in self.rounds for failure in part._ballot.failures]
