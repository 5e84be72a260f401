"""A person at the terminal as the expert: a typed line for a word, and single keys for a span."""

import click

from psllite._util.display import one_line
from psllite._util.spelling import did_you_mean
from psllite.asking import Reply, ask_at_terminal
from psllite.asking.replies import read_line
from psllite.imitation.answers.display import context, heading, progress, undone
from psllite.imitation.answers.questions import Question
from psllite.imitation.text.schemes import Scheme, Span

_COMMANDS = {name: reply for reply in Reply for name in (reply.value, reply.value[0])}
_HELP = "Enter accepts; or type a tag or its number; /s skip, /u undo, /p progress, /q quit"


@ask_at_terminal.register
def ask_about_word(question: Question) -> str | Span | Reply:
    """Show the question on stderr, and read a reply. Ctrl-C and Ctrl-D quit."""
    if question.span is not None:
        from psllite.imitation.answers.span_prompt import ask_for_span

        return ask_for_span(question, question.span)
    before, word, after = context(question.words, question.index, question.index + 1)
    marked = click.style(f"[[{word[0]}]]", bold=True, reverse=True)
    menu = (f"{number} {one_line(label)}" for number, label in enumerate(question.labels, 1))
    click.echo(f"\n{heading(question)}\n  {' '.join([*before, marked, *after])}", err=True)
    click.echo(f"  {'   '.join(menu)}", err=True)
    click.secho(f"  {_HELP}", dim=True, err=True)
    hint = f" (heuristic: {question.heuristic})" if question.heuristic else ""
    default = question.answer if isinstance(question.answer, str) else question.suggestion
    while True:
        click.echo(one_line(f"{question.word}{hint} [{default}]: "), nl=False, err=True)
        if (typed := read_line()) is None:
            click.echo(err=True)
            return Reply.QUIT
        reply = _understood(typed, question.labels) if typed else default
        if reply is Reply.UNDO:
            possible, message = undone(question)
            click.echo(f"  {message}", err=True)
            if possible:
                return reply
        elif reply is not None:
            return reply
        elif typed.removeprefix("/").casefold() in ("p", "progress"):
            click.echo(progress(question), err=True)
        else:
            hint_at = did_you_mean(typed, question.labels)
            click.echo(one_line(f"  {typed!r} does not name one tag{hint_at}"), err=True)


def _understood(typed: str, labels: tuple[str, ...]) -> str | Reply | None:
    """A tag as written comes first, so that tags such as ``S`` or ``2`` can always be given."""
    if typed in labels:
        return typed
    numbers = {str(number): label for number, label in enumerate(labels, 1)}
    if typed in numbers:
        return numbers[typed]
    folded, scheme = typed.casefold(), Scheme.of(labels)
    for matches in (
        [label for label in labels if label.casefold() == folded],
        [label for label in labels if scheme.split(label)[1].casefold() == folded],
    ):
        if len(matches) == 1:
            return matches[0]
    return _COMMANDS.get(folded.removeprefix("/"))
