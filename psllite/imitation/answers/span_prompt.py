"""A span question at the terminal: one key accepts, retypes, moves or rejects the span."""

from rich.console import Console
from rich.live import Live
from rich.text import Text

from psllite._util.display import one_line
from psllite.asking import Reply
from psllite.asking.replies import ENTER, OPTION_KEYS, pressed_keys
from psllite.imitation.answers import display
from psllite.imitation.answers.questions import Question
from psllite.imitation.text.labels import OUTSIDE
from psllite.imitation.text.schemes import Scheme, Span

_MOVES = {"[": (-1, 0), "]": (1, 0), "-": (0, -1), "+": (0, 1), "=": (0, 1)}
_HELP = (
    "Enter accept   Tab next type   ↑ ↓ or [ ] move the start   ← → or - + move the end\n"
    "  s skip   u undo   p progress   q quit"
)


def ask_for_span(question: Question, suggested: Span) -> Span | Reply:
    types = Scheme.of(question.labels).types(question.labels)
    span = question.answer if isinstance(question.answer, Span) else suggested
    answers = dict(zip(OPTION_KEYS, types, strict=False)) | {"x": OUTSIDE, "0": OUTSIDE}
    console = Console(stderr=True, highlight=False)
    frame = _frame(question, span, types)
    if not console.is_terminal:
        console.print(frame)
    with Live(frame, console=console, auto_refresh=False, transient=True) as live:
        for key in pressed_keys():
            if key in ("q", "s"):
                return Reply.QUIT if key == "q" else Reply.SKIP
            if key == "u":
                possible, message = display.undone(question)
                console.print(Text(f"  {message}"))
                if possible:
                    return Reply.UNDO
            elif key == "p":
                console.print(Text("  working it out ...", "dim"))
                console.print(Text(display.progress(question)))
            elif key == "\t":
                span = span._replace(type=[*types, OUTSIDE][[OUTSIDE, *types].index(span.type)])
            elif key in _MOVES:
                start, stop = span.start + _MOVES[key][0], span.stop + _MOVES[key][1]
                if 0 <= start < stop <= len(question.words):
                    span = Span(start, stop, span.type)
            elif key in answers or key in ENTER:
                span = span._replace(type=answers.get(key, span.type))
                said = display.described(question.words, question.index, span)
                console.print(Text(f"{question.number:>5,}  {said}", "dim"))
                return span
            live.update(_frame(question, span, types), refresh=True)
    return Reply.QUIT


def _frame(question: Question, span: Span, types: list[str]) -> Text:
    before, inside, after = display.context(question.words, span.start, span.stop)
    is_span = span.type != OUTSIDE
    marked = f"[[{' '.join(inside)}]]", "bold reverse" if is_span else "bold underline"
    keys = [f"{key} {one_line(kind)}" for key, kind in zip(OPTION_KEYS, types, strict=False)]
    said = display.described(question.words, question.index, span) + " (no span)" * (not is_span)
    return Text.assemble(
        f"\n{display.heading(question)}\n\n  {' '.join([*before, ''])}",
        marked,
        f"{' '.join(['', *after])}\n\n  ",
        (said, "bold"),
        f"\n  {'   '.join(keys)}   x no span\n  ",
        (_HELP, "dim"),
    )
