"""A person at the terminal as the expert: a typed line for a word, and single keys for a span."""

from collections.abc import Mapping, Sequence

import click

from psllite._util.display import one_line
from psllite._util.spelling import did_you_mean
from psllite.asking import Reply, ask_at_terminal
from psllite.asking.replies import ENTER, OPTION_KEYS, pressed_keys, read_line, undo_message
from psllite.imitation.answers.quality import Estimate, estimate
from psllite.imitation.answers.questions import Question
from psllite.imitation.text.schemes import OUTSIDE, Scheme, Span

_COMMANDS = {name: reply for reply in Reply for name in (reply.value, reply.value[0])}
_WORD_HELP = "Enter accepts; or type a tag or its number; /s skip, /u undo, /p progress, /q quit"
_MOVES = {"[": (-1, 0), "]": (1, 0), "-": (0, -1), "+": (0, 1), "=": (0, 1)}
_SPAN_HELP = (
    "Enter accept   Tab next type   ↑ ↓ or [ ] move the start   ← → or - + move the end\n"
    "  s skip   u undo   p progress   q quit"
)
_CONTEXT = 25
_COUNTS_SHOWN = 8


@ask_at_terminal.register
def ask_about_word(question: Question) -> str | Span | Reply:
    """Show the question on stderr, and read a reply. Ctrl-C and Ctrl-D quit."""
    if question.span is not None:
        return _ask_for_span(question, question.span)
    before, word, after = _context(question.words, question.index, question.index + 1)
    marked = click.style(f"[[{word[0]}]]", bold=True, reverse=True)
    menu = (f"{number} {one_line(label)}" for number, label in enumerate(question.labels, 1))
    click.echo(f"\n{heading(question)}\n  {' '.join([*before, marked, *after])}", err=True)
    click.echo(f"  {'   '.join(menu)}", err=True)
    click.secho(f"  {_WORD_HELP}", dim=True, err=True)
    hint = f" (heuristic: {question.heuristic})" if question.heuristic else ""
    default = question.answer if isinstance(question.answer, str) else question.suggestion
    while True:
        click.echo(one_line(f"{question.word}{hint} [{default}]: "), nl=False, err=True)
        if (typed := read_line()) is None:
            click.echo(err=True)
            return Reply.QUIT
        reply = _understood(typed, question.labels) if typed else default
        if reply is Reply.UNDO:
            click.echo(f"  {undo_message(_undoes(question))}", err=True)
            if _undoes(question) is not None:
                return reply
        elif reply is not None:
            return reply
        elif typed.removeprefix("/").casefold() in ("p", "progress"):
            click.echo(_progress(question), err=True)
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


def _ask_for_span(question: Question, suggested: Span) -> Span | Reply:
    """One key accepts, retypes, moves or rejects the span."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    types = Scheme.of(question.labels).types(question.labels)
    span = question.answer if isinstance(question.answer, Span) else suggested
    answers = dict(zip(OPTION_KEYS, types, strict=False)) | {"x": OUTSIDE, "0": OUTSIDE}
    console = Console(stderr=True, highlight=False)
    frame = Text.assemble(*_frame(question, span, types))
    if not console.is_terminal:
        console.print(frame)
    with Live(frame, console=console, auto_refresh=False, transient=True) as live:
        for key in pressed_keys():
            if key in ("q", "s"):
                return Reply.QUIT if key == "q" else Reply.SKIP
            if key == "u":
                console.print(Text(f"  {undo_message(_undoes(question))}"))
                if _undoes(question) is not None:
                    return Reply.UNDO
            elif key == "p":
                console.print(Text("  working it out ...", "dim"))
                console.print(Text(_progress(question)))
            elif key == "\t":
                span = span._replace(type=[*types, OUTSIDE][[OUTSIDE, *types].index(span.type)])
            elif key in _MOVES:
                start, stop = span.start + _MOVES[key][0], span.stop + _MOVES[key][1]
                if 0 <= start < stop <= len(question.words):
                    span = Span(start, stop, span.type)
            elif key in answers or key in ENTER:
                span = span._replace(type=answers.get(key, span.type))
                said = _described(question.words, question.index, span)
                console.print(Text(f"{question.number:>5,}  {said}", "dim"))
                return span
            live.update(Text.assemble(*_frame(question, span, types)), refresh=True)
    return Reply.QUIT


def _frame(question: Question, span: Span, types: list[str]) -> list[str | tuple[str, str]]:
    """The pieces of a span question's text, some with a style."""
    before, inside, after = _context(question.words, span.start, span.stop)
    is_span = span.type != OUTSIDE
    marked = f"[[{' '.join(inside)}]]", "bold reverse" if is_span else "bold underline"
    keys = [f"{key} {one_line(kind)}" for key, kind in zip(OPTION_KEYS, types, strict=False)]
    said = _described(question.words, question.index, span) + ("" if is_span else " (no span)")
    return [
        f"\n{heading(question)}\n\n  {' '.join([*before, ''])}",
        marked,
        f"{' '.join(['', *after])}\n\n  ",
        (said, "bold"),
        f"\n  {'   '.join(keys)}   x no span\n  ",
        (_SPAN_HELP, "dim"),
    ]


def _context(words: Sequence[str], start: int, stop: int) -> tuple[list[str], list[str], list[str]]:
    """The words before, in and after a stretch of a sentence."""
    first, last = max(0, start - _CONTEXT), stop + _CONTEXT
    before, inside, after = (
        list(map(one_line, words[a:b])) for a, b in ((first, start), (start, stop), (stop, last))
    )
    return ["..."] * (first > 0) + before, inside, after + ["..."] * (last < len(words))


def _described(words: Sequence[str], index: int, reply: str | Span | None) -> str:
    if not isinstance(reply, Span):
        return one_line(f"{words[index]}: {reply or 'skipped'}")
    text = f"{' '.join(words[reply.start : reply.stop])}: {reply.type}"
    is_inside = reply.start <= index < reply.stop
    return one_line(text if is_inside else f"{text}, and {words[index]}: {OUTSIDE}")


def dispute(question: Question) -> str:
    """An earlier answer, and what the tagger would say if it had not seen that sentence."""
    given = _described(question.words, question.index, question.answer)
    expected = _described(question.words, question.index, question.span or question.suggestion)
    return f"{given} (the tagger {'agrees' if given == expected else f'says {expected}'})"


def heading(question: Question) -> str:
    of = "" if question.budget is None else f" of {question.budget:,}"
    place = f"{question.number:,}{of}, sentence {question.sentence + 1:,}"
    if question._is_review:
        return f"Answer {place}. {dispute(question)}"
    counts = question._project and question._project.log.counts()
    return f"Question {place}" + (f"   ({_by_type(counts, _COUNTS_SHOWN)})" if counts else "")


def _by_type(counts: Mapping[str, int], most: int | None = None) -> str:
    parts = [f"{one_line(kind)} {count:,}" for kind, count in counts.items()]
    return ", ".join(parts[:most] + ["..."] * (len(parts[:most]) < len(parts)))


def _undoes(question: Question) -> str | None:
    project = question._project
    if project is None or question._is_review:
        return "" if question.number > 1 else None
    if (number := project.log.last()) is None:
        return None
    position, reply, _, source = project.log.entries[number]
    words = project.corpus.sentences[project.corpus.sentence_of[position]].words
    answer = _described(words, project.corpus.index[position], reply)
    return f"the change to {answer}" if source == "changed" else answer


def _progress(question: Question) -> str:
    if (project := question._project) is None:
        return "  There is no run to report on."
    lines = summary(project.log.counts(), estimate(project.loop))
    return "\n".join(f"  {line}" for line in lines)


def summary(counts: Mapping[str, int], estimate: Estimate | None) -> list[str]:
    lines = [f"labels by type: {_by_type(counts)}"]
    if estimate is None:
        return [
            *lines,
            "too few answers, or answered sentences, for an estimate",
        ]
    metric = "span F1" if estimate.metric == "f1" else estimate.metric
    lines += [
        f"estimated {metric} on new text of this kind: {estimate.score:.0f} "
        f"(likely {estimate.low:.0f} to {estimate.high:.0f})"
    ]
    if estimate.gain is not None:
        lines += [f"the last hundred questions gained about {estimate.gain:.1f}"]
    return lines
