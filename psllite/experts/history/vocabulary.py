"""The names in a learner's store: its relations with their arities, and the user's constants."""

from collections.abc import Iterable

from psllite.errors import OptionError
from psllite.store import constant_text

HISTORY = {
    "Candidate": 5,  # (D, step, episode, row, slot)
    "Action": 3,  # (D, A, its number)
    "Feature": 3,  # (D, kernel, JSON)
    "Tr": 3,  # (E, D, A)
    "Reward": 2,  # (E, D)
    "Worth": 2,  # (E, D): the reward with its look-ahead
    "Origin": 2,  # (E of the previous step, D)
    "Sequel": 3,  # (E1, E2 of the next step, D): what E2 earned on E1's output
    "Lead": 1,  # (D): the score of the best action other than silence
    "Outcome": 2,  # (D, 'lead' or 'silence'): their rewards
    "Conflict": 2,  # (D1, D2)
}

# Numeric, and taken only by a process that needs them: others may use the names as they like.
OPTIONAL = {
    "Price": 2,  # (step, E)
    "Spent": 3,  # (step, episode, E)
    "Confidence": 2,  # (E, D)
    "Chance": 2,  # (E, D): of an exploring call
}

EVIDENCE = {
    "MD1": 5,
    "MD1Density": 4,
    "Measure": 1,
    "Agree": 4,
    "MD2": 4,
    "MD2Density": 4,
    "MD3": 3,
    "MD3Density": 3,
    "Precision": 3,
    "PrecisionDensity": 3,
    "Forecast": 3,
    "ActionForecast": 3,
    "OriginForecast": 3,
    "SequelForecast": 3,
    "Similar": 3,
    "Rewarded": 2,
    "Asked": 2,
    "Proposed": 3,
    "Silent": 2,
    "W": 2,
    "Q": 2,
}

RESERVED = tuple(name.upper() for name in (*HISTORY, *EVIDENCE))
OPEN_TO_RULES = {**EVIDENCE, **{name: HISTORY[name] for name in ("Tr", "Origin", "Conflict")}}
AFTER_ASKING = ("Tr", "Conflict", "ActionForecast", "Asked", "Proposed", "Silent", "Q")
SILENCE = "(silence)"


def check_names(what: str, names: Iterable[object]) -> None:
    """Names become constants of the store, so they must be distinct and survive as written."""
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name or constant_text(name) != name:
            raise OptionError(f"{what}: a name must be text without outer spaces, not {name!r}")
        if name in seen:
            raise OptionError(f"{what}: the name {name!r} is taken")
        seen.add(name)
