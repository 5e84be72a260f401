"""A predicate's targets as the things to ask about.

An *item* is a target's arguments, less the last if a hard rule makes that a choice among
*categories*. Otherwise each target is an item, and is true or false. An answer is one of an
item's *options*: its categories, or True and False. Items and targets are numbered from 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite._util.arrays import Floats, Indices, starts_of
from psllite._util.spelling import did_you_mean
from psllite.asking.replies import Reply
from psllite.errors import DataError
from psllite.grounding import Potentials
from psllite.language import ArithmeticRule, Atom, Rule, SumVariable, Variable
from psllite.store import constant_text

if TYPE_CHECKING:
    from psllite.answers.result import Result


Said = Mapping[int, Any]
"""An option by item, or None for a skip."""


class Items:
    """``atoms`` are the targets' arguments, and ``columns`` their place in a ground model."""

    def __init__(
        self,
        name: str,
        atoms: list[tuple[Any, ...]],
        *,
        is_choice: bool = False,
        is_symmetric: bool = False,
        columns: slice | None = None,
    ) -> None:
        self.name, self.atoms, self.columns = name, atoms, columns or slice(0)
        self.is_choice, self._is_symmetric = is_choice, is_symmetric and not is_choice
        numbers: dict[tuple[Any, ...], int] = {}
        length = -1 if is_choice else None
        owners = [numbers.setdefault(atom[:length], len(numbers)) for atom in self.atoms]
        self.items, self.item_of = list(numbers), np.array(owners, np.int64)
        self._by_item = np.argsort(self.item_of, kind="stable")
        self._starts = starts_of(np.bincount(self.item_of))

    @classmethod
    def of(cls, potentials: Potentials, predicate: str) -> Items:
        key = potentials.open_predicate(predicate)
        relation = potentials.store.relations[key]
        arguments = relation.decode(potentials.catalog.listings[key].target_atoms.ids)
        return cls(
            relation.name,
            list(zip(*(column.tolist() for column in arguments), strict=True)),
            is_choice=any(_is_choice(rule, key) for rule in potentials.program.rules),
            is_symmetric=relation.symmetric,
            columns=potentials.columns.get(key),
        )

    def __len__(self) -> int:
        return len(self.items)

    def targets(self, item: int) -> Indices:
        return self._by_item[self._starts[item] : self._starts[item + 1]]

    def options(self, item: int) -> tuple[Any, ...]:
        if not self.is_choice:
            return (True, False)
        return tuple(self.atoms[target][-1] for target in self.targets(item))

    def margins(self, scores: Floats) -> Floats:
        """By how much each item's best option beats its second. True is scored against 0."""
        if not self.is_choice:
            return np.abs(scores)
        ranked, firsts = scores[np.lexsort((-scores, self.item_of))], self._starts[:-1]
        has_second = np.diff(self._starts) > 1
        return np.where(has_second, ranked[firsts] - ranked[firsts + has_second], np.inf)

    def find(self, arguments: Iterable[object]) -> int | None:
        texts = tuple(map(constant_text, arguments))
        if self._is_symmetric and texts not in self._numbers:
            texts = texts[::-1]
        return self._numbers.get(texts)

    @cached_property
    def _numbers(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(constant_text, item)): n for n, item in enumerate(self.items)}

    def option_named(self, item: int, reply: object, whose: str) -> Any:
        """A reply as one of the item's options, or None for a skip."""
        if reply is None or reply is Reply.SKIP:
            return None
        options = self.options(item)
        if not self.is_choice:
            if isinstance(reply, int | float | np.bool_ | np.number) and reply in (0, 1):
                return bool(reply)
            raise DataError(f"{whose} answer for {self.text(item)} is {reply!r}, not True or False")
        named = {constant_text(option): option for option in options}
        if (text := constant_text(reply)) in named:
            return named[text]
        raise DataError(
            f"{whose} answer {reply!r:.80} for {self.text(item)} is not among its categories "
            f"({', '.join(named):.200}){did_you_mean(text, named)}"
        )

    def atom(self, item: int, option: Any) -> tuple[Any, ...]:
        """The target that an option is about."""
        return (*self.items[item], option) if self.is_choice else self.items[item]

    def text(self, item: int) -> str:
        return item_text(self.name, self.items[item], self.is_choice)


def item_text(predicate: str, item: Sequence[object], is_choice: bool) -> str:
    arguments = [*item, "?"] if is_choice else item
    return f"{predicate}({', '.join(map(str, arguments))})"


def _is_choice(rule: Rule, key: str) -> bool:
    """Whether it reads ``Topic(P, +T) = 1 .``, either way round, perhaps with a filter."""
    if not (isinstance(rule, ArithmeticRule) and rule.hard and rule.relation == "="):
        return False
    terms = [*rule.left, *rule.right]
    atoms = [term.atom for term in terms if term.atom is not None]
    if len(rule.left) != 1 or len(rule.right) != 1 or len(atoms) != 1:
        return False
    if not isinstance(atoms[0], Atom) or terms[0].coefficient != terms[1].coefficient:
        return False
    *item, last = atoms[0].arguments
    is_general = all(isinstance(each, Variable) for each in item) and len(set(item)) == len(item)
    return atoms[0].key == key and isinstance(last, SumVariable) and is_general


@dataclass(frozen=True, kw_only=True)
class ItemQuestion:
    """Which of ``options`` holds for ``item``? They are its categories, or True and False.

    ``item`` is a tuple of the atom's arguments, less the category. ``values`` has each option's
    value or probability in ``result``, the model's answer so far, and ``suggestion`` is the best.
    """

    predicate: str
    item: tuple[Any, ...]
    options: tuple[Any, ...]
    values: tuple[float, ...]
    suggestion: Any
    number: int  # of this question, from 1
    budget: int | None = None
    heuristic: Any = None  # its answer, if it has one
    answer: Any = None  # in a review, the earlier answer
    refused: Any = None  # an answer just given that breaks a hard rule, as ``conflict`` shows
    conflict: object = field(default=None, repr=False, compare=False)
    result: Result | None = field(default=None, repr=False, compare=False)
    description: str | None = field(default=None, repr=False)  # from ``describe``
    _undoes: str | None = field(default=None, repr=False)  # what an undo would take back

    @classmethod
    def about(cls, items: Items, item: int, values: Floats, **more: Any) -> ItemQuestion:
        """``values`` are those of the predicate's targets."""
        options, own = items.options(item), values[items.targets(item)].tolist()
        if not items.is_choice:
            own.append(1 - own[0])
        return cls(
            predicate=items.name,
            item=items.items[item],
            options=options,
            values=tuple(own),
            suggestion=options[own.index(max(own))],
            **more,
        )

    @property
    def is_choice(self) -> bool:
        return not isinstance(self.options[0], bool)

    def __str__(self) -> str:
        return item_text(self.predicate, self.item, self.is_choice)


def named(option: object) -> str:
    """An answer as a person would say it."""
    if isinstance(option, bool):
        return "yes" if option else "no"
    return "skipped" if option is None else str(option)
