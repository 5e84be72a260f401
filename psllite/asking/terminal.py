"""A question about an item at the terminal: its facts, our guess and why. One key answers."""

import shutil
import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import click
import numpy as np

from psllite._util.display import clip, one_line, printable
from psllite._util.spelling import did_you_mean
from psllite.asking.evidence import fact_names
from psllite.asking.items import ItemQuestion, named
from psllite.asking.replies import (
    ENTER,
    OPTION_KEYS,
    Reply,
    ask_at_terminal,
    pressed_keys,
    read_line,
    undo_message,
)
from psllite.store import constant_text

_FACTS = 4  # of each relation
_REASONS = 3
_LIKELIEST = 9  # the options that get a key, if there are too many for all to have one
_CELL_LINES = 6


@ask_at_terminal.register
def ask_about_item(question: ItemQuestion) -> Any:
    keys = _keys(question)
    default = question.suggestion if question.answer is None else question.answer
    if question.conflict is not None:
        _echo(f"{named(question.refused)} breaks a hard rule.\n{question.conflict}", fg="red")
        _echo("Choose another answer, skip this one, or undo an earlier one.")
    else:
        _show(question, keys, default)
    for key in pressed_keys():
        if key in ("q", "s"):
            return Reply.QUIT if key == "q" else Reply.SKIP
        if key == "u":
            _echo(undo_message(question._undoes))
            if question._undoes is not None:
                return Reply.UNDO
        option = _typed(question) if key == "/" else default if key in ENTER else keys.get(key)
        if option is not None and option != question.refused:
            _echo(f"{question}: {named(option)}", dim=True)
            return option
    return Reply.QUIT


def side_by_side(records: Sequence[Mapping[str, object]]) -> str:
    """A column for each record and a row for each field. A star marks the fields that differ."""
    fields = list(dict.fromkeys(field for record in records for field in record))
    margin = max((len(one_line(field)) for field in fields), default=0)
    width = max(12, (shutil.get_terminal_size().columns - margin - 6) // max(1, len(records)) - 2)
    lines = []
    for field in fields:
        cells = ["" if each.get(field) is None else one_line(str(each[field])) for each in records]
        label = f"{'*' if len(set(cells)) > 1 else ' '} {one_line(field):{margin}}"
        wrapped = [textwrap.wrap(cell, width, max_lines=_CELL_LINES) or [""] for cell in cells]
        for parts in zip_longest(*wrapped, fillvalue=""):
            lines.append("  ".join([label, *(part.ljust(width) for part in parts)]).rstrip())
            label = " " * len(label)
    return "\n".join(lines)


def _show(question: ItemQuestion, keys: Mapping[str, Any], default: Any) -> None:
    of = "" if question.budget is None else f" of {question.budget:,}"
    kind = "Question" if question.answer is None else "Answer"
    click.secho(f"\n{kind} {question.number:,}{of}: {one_line(str(question))}", err=True, bold=True)
    for described in filter(None, [question.description, "\n".join(_facts(question))]):
        _echo(f"\n{described}")
    said = ("you said", question.answer), ("the heuristic says", question.heuristic)
    others = "".join(f"; {who} {named(what)}" for who, what in said if what is not None)
    if np.ptp(question.values) < 1e-3 and len(question.values) > 1:
        _echo(f"\nNo guess yet{others}")
    else:
        value = "" if (best := max(question.values)) == 1 else f" ({best:.2f})"
        _echo(f"\nOur guess: {named(question.suggestion)}{value}{others}")
        for reason in _reasons(question):
            _echo(f"  {reason}", dim=True)
    menu = [key if key == str(one) else f"{key} {named(one)}" for key, one in keys.items()]
    if len(keys) < len(question.options):
        menu.append("/ type another")
    _echo("\n" + _in_lines(menu))
    _echo(f"Enter {named(default)}   s skip   u undo   q quit", dim=True)


def _keys(question: ItemQuestion) -> dict[str, Any]:
    if not question.is_choice:
        return {"y": True, "n": False}
    options = list(question.options)
    if len(options) > len(OPTION_KEYS):
        likeliest = np.argsort(np.negative(question.values), kind="stable")[:_LIKELIEST]
        options = [options[at] for at in likeliest]
    else:
        options.sort(key=lambda option: (isinstance(option, str), option))  # keys that stay put
    # A category that is a digit is its own key: "1" must not stand for the category 0.
    if all(len(str(option)) == 1 and str(option).isdecimal() for option in options):
        return {str(option): option for option in options}
    return dict(zip(OPTION_KEYS, options, strict=False))


def _typed(question: ItemQuestion) -> Any:
    click.echo("  type it: ", nl=False, err=True)
    typed, options = read_line() or "", {named(option): option for option in question.options}
    if typed not in options:
        _echo(f"{typed!r} is not one of the options{did_you_mean(typed, options)}")
    return options.get(typed)


def _facts(question: ItemQuestion) -> list[str]:
    """The observed atoms that mention the item, first those that have most of its arguments."""
    if question.result is None:
        return []
    store, lines = question.result.potentials.store, []
    own = {name.upper() for name in fact_names(question.predicate)}
    texts = {constant_text(argument) for argument in question.item}
    stand_in = question.options[:1] if question.is_choice else ()
    ids = store.relation(question.predicate).encode((*question.item, *stand_in)) or ()
    for key, relation in store.relations.items():
        atoms = relation.atoms("observed")
        if key in own or not texts:
            continue
        matches = np.isin(atoms.ids, ids[: len(question.item)]).sum(axis=0)
        rows = np.flatnonzero(matches)
        shown = rows[np.argsort(-matches[rows], kind="stable")[:_FACTS]]
        facts = [
            relation.atom(atoms.ids[:, row].tolist()) + ("" if value == 1 else f" = {value:.3g}")
            for row, value in zip(shown, atoms.values[shown], strict=True)
        ]
        if len(rows) > len(shown):
            facts.append(f"and {len(rows) - len(shown):,} more")
        lines += [_in_lines(facts)] if facts else []
    return lines


def _in_lines(parts: Sequence[str]) -> str:
    """As wide as the terminal, and broken only between the parts."""
    text = "   ".join(one_line(part).replace(" ", "\xa0") for part in parts)
    width = shutil.get_terminal_size().columns - 4
    return textwrap.fill(text, width, break_on_hyphens=False).replace("\xa0", " ")


def _reasons(question: ItemQuestion) -> list[str]:
    """The strongest ground rules for the guess; for a choice, else those against the runner-up."""
    from psllite.analysis.explain.why import around, explain_targets

    if question.result is None:
        return []
    order = np.argsort(np.negative(question.values), kind="stable")[:2]
    if question.is_choice:
        signs = zip(order, (1, -1), strict=False)
        atoms = [((*question.item, question.options[at]), sign) for at, sign in signs]
    else:
        atoms = [(question.item, 1 if question.suggestion else -1)]
    potentials = question.result.potentials
    targets = [potentials.atom(potentials.column(question.predicate, atom)) for atom, _ in atoms]
    explained = explain_targets(*around(question.result._solved, targets), _REASONS, why_not=0)
    forces = [
        (sign * force.force, force.text)
        for explanation, (_, sign) in zip(explained, atoms, strict=True)
        for force in explanation.forces
        if force.ground_rule is not None and force.ground_rule.weight is not None
    ]
    strongest = sorted(forces, reverse=True)[:_REASONS]
    return [f"{size:+.2g}  {clip(text, 110)}" for size, text in strongest if size > 0]


def _echo(text: str, **style: Any) -> None:
    click.secho(textwrap.indent(printable(text), "  "), err=True, **style)
