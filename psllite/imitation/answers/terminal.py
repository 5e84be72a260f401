"""A person at the terminal as the expert."""

import sys

import click

from psllite._util.spelling import did_you_mean
from psllite.imitation.answers.questions import Question, Reply
from psllite.imitation.text.labels import split_tag

_CONTEXT = 25
_COMMANDS = {name: reply for reply in Reply for name in (reply.value, reply.value[0])}
_HELP = "Enter accepts; or type a tag or its number; /s skip, /u undo, /q quit"


def ask_at_terminal(question: Question) -> str | Reply:
    """Show the word in its sentence on stderr, and read a reply. Ctrl-C and Ctrl-D quit."""
    of = "" if question.budget is None else f" of {question.budget:,}"
    click.echo(f"\nQuestion {question.number:,}{of}, sentence {question.sentence + 1:,}", err=True)
    click.echo(f"  {_in_sentence(question)}", err=True)
    menu = (f"{number} {_shown(label)}" for number, label in enumerate(question.labels, 1))
    click.echo(f"  {'   '.join(menu)}", err=True)
    click.secho(f"  {_HELP}", dim=True, err=True)
    hint = f" (heuristic: {question.heuristic})" if question.heuristic else ""
    while True:
        click.echo(_shown(f"{question.word}{hint} [{question.suggestion}]: "), nl=False, err=True)
        try:
            line = sys.stdin.readline()
        except KeyboardInterrupt:
            line = ""
        except UnicodeDecodeError:
            line = "?"
        if not line:
            click.echo(err=True)
            return Reply.QUIT
        reply = _understood(line.strip(), question)
        if reply is Reply.UNDO and question.number == 1:
            click.echo("  There is nothing to undo.", err=True)
        elif reply is None:
            hint_at = did_you_mean(line.strip(), question.labels)
            click.echo(_shown(f"  {line.strip()!r} does not name one tag{hint_at}"), err=True)
        else:
            return reply


def _understood(typed: str, question: Question) -> str | Reply | None:
    """A tag as written comes first, so that tags such as ``S`` or ``2`` can always be given."""
    labels, folded = question.labels, typed.casefold()
    if not typed:
        return question.suggestion
    if typed in labels:
        return typed
    numbers = {str(number): label for number, label in enumerate(labels, 1)}
    if typed in numbers:
        return numbers[typed]
    for matches in (
        [label for label in labels if label.casefold() == folded],
        [label for label in labels if split_tag(label)[1].casefold() == folded],
    ):
        if len(matches) == 1:
            return matches[0]
    return _COMMANDS.get(folded.removeprefix("/"))


def _in_sentence(question: Question) -> str:
    words, index = question.words, question.index
    start, stop = max(0, index - _CONTEXT), index + 1 + _CONTEXT
    marked = click.style(f"[[{_shown(question.word)}]]", bold=True, reverse=True)
    before = ["..."] * (start > 0) + [_shown(word) for word in words[start:index]]
    after = [_shown(word) for word in words[index + 1 : stop]] + ["..."] * (stop < len(words))
    return " ".join([*before, marked, *after])


def _shown(text: str) -> str:
    """Control characters in a corpus must not reach the terminal."""
    return "".join("\ufffd" if c < " " or "\x7f" <= c < "\xa0" else c for c in text)
