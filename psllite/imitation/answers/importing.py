"""Tags from another tool's file, or from an export, as a start.

A text finds its sentences by its characters apart from white space, so the other tool may have
cut it into words differently.
"""

import os
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Container, Iterator
from itertools import accumulate, groupby

from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite.errors import DataError
from psllite.imitation.answers.documents import Document, Mark, read_documents
from psllite.imitation.answers.log import Answer, AnswerLog
from psllite.imitation.text.schemes import OUTSIDE, Span
from psllite.imitation.text.sentences import squeezed


def import_tags(path: str | os.PathLike[str], log: AnswerLog) -> None:
    """Add them to the log. Words that have been answered keep their answers."""
    sentences = dict[str, list[int]]()
    for number, sentence in enumerate(log.corpus.sentences):
        sentences.setdefault(squeezed(*sentence.words), []).append(number)

    def is_known(text: str) -> bool:
        return any(squeezed(part) in sentences for part in (text, *text.split("\n")))

    lines, met = dict[int, list[Document]](), Counter[str]()
    absent, unfit = list[str](), list[str]()
    for document in read_documents(path, OUTSIDE in log.labels, is_known):
        unfit += document.lost
        for line in _lines(document, sentences):
            if copies := sentences.get(key := squeezed(line.text)):
                # A text's records go to its copies in the corpus in turn, and then round again.
                lines.setdefault(copies[met[key] % len(copies)], []).append(line)
                met[key] += 1
            elif line.marks or line.is_complete:
                absent.append(line.text)
    answers = [one for number in lines for one in _answers(log, number, lines[number], unfit)]
    answers, unknown = _with_known_labels(answers, log, path)
    if not answers:
        cause = f"; spans such as {unfit[0]!r:.80} do not fit their texts" if unfit else ""
        raise DataError(f"{path} has no person's tags for any of the training sentences{cause}")
    for left_out, what in (
        (absent, "sentence that is not in the corpus"),
        (unfit, "span that overlaps another, or does not fit the words"),
        (unknown, "tag that is not among the labels"),
    ):
        if left_out:
            warn(
                "unused-tags",
                f"{path}: each {what} is left out ({len(left_out):,}, such as {left_out[0]!r:.80})",
            )
    log.add(*_unanswered(answers, log, path))


def _with_known_labels(
    answers: list[Answer], log: AnswerLog, path: object
) -> tuple[list[Answer], list[str]]:
    """The answers that the log accepts, and the labels of the others."""
    kept, unknown, refusal = [], [], None
    for answer in answers:
        try:
            log.check(answer, f"{path}: the imported")
            kept.append(answer)
        except DataError as error:
            unknown.append(answer.reply.type if isinstance(answer.reply, Span) else answer.reply)
            refusal = refusal or error
    # With nothing but O left, the labels are misnamed, and the rest would teach only O.
    if refusal and all(set(log.tags_of(answer).values()) == {OUTSIDE} for answer in kept):
        raise refusal
    return kept, list(map(str, unknown))


def _unanswered(answers: list[Answer], log: AnswerLog, path: object) -> list[Answer]:
    new, differing = [], 0
    for answer in answers:
        tags = log.tags_of(answer)
        known = {word: log.labels[log.action_of[word]] for word in tags if log.action_of[word] >= 0}
        differing += sum(tags[word] != tag for word, tag in known.items())
        if not known:
            new.append(answer)
        elif set(tags.values()) == {OUTSIDE}:
            new += [Answer(word, OUTSIDE, "", "imported") for word in tags if word not in known]
        else:
            differing += len(tags) - len(known)
    if differing:
        warn(
            "unused-tags",
            f"{path} differs from the answers so far on {counted(differing, 'word')}, "
            "which keep their answers; review them to change them",
        )
    return new


def _answers(
    log: AnswerLog, sentence: int, lines: list[Document], unfit: list[str]
) -> list[Answer]:
    """From all the records of one sentence. Words under a span that is left out get no tag."""
    words, first = log.corpus.sentences[sentence].words, int(log.corpus.starts[sentence])
    edges = list(accumulate((len(squeezed(word)) for word in words), initial=0))
    marks = dict[Mark, None]()  # by word; a span that two records agree on counts once
    for line in lines:
        for start, end, label, is_tag in line.marks:
            left, right = (len(squeezed(line.text[:offset])) for offset in (start, end))
            begin, stop = bisect_right(edges, left) - 1, bisect_left(edges, right)
            is_tag = is_tag or OUTSIDE not in log.labels
            fits = (edges[begin], edges[stop]) == (left, right) and begin < stop
            if label is None or not fits or (is_tag and stop > begin + 1):
                unfit.append(line.text[start:end])
                label = None
            marks[Mark(begin, stop, label, is_tag)] = None
    depth = Counter(index for mark in marks for index in range(mark.start, mark.end))
    answers = []
    for begin, stop, label, is_tag in marks:
        if label is None:
            continue
        if any(depth[index] > 1 for index in range(begin, stop)):
            unfit.append(" ".join(words[begin:stop]))
        else:
            reply = label if is_tag else Span(begin, stop, label)
            answers.append(Answer(first + begin, reply, "", "imported"))
    if OUTSIDE in log.labels and any(line.is_complete for line in lines):
        for is_marked, group in groupby(range(len(words)), depth.__contains__):
            run = list(group)
            if not is_marked:
                outside = Span(run[0], run[-1] + 1, OUTSIDE)
                answers.append(Answer(first + run[0], outside, "", "imported"))
    return answers


def _lines(document: Document, known: Container[str]) -> Iterator[Document]:
    """A text that is not one sentence of the corpus may be several, one a line."""
    text, start = document.text, 0
    for line in [text] if squeezed(text) in known else text.split("\n"):
        end, marks = start + len(line), []
        for mark in document.marks:
            left, right = max(mark.start, start), min(mark.end, end)
            if part := squeezed(text[left:right]):
                is_whole = part == squeezed(text[mark.start : mark.end])
                label = mark.label if is_whole else None
                marks.append(Mark(left - start, right - start, label, mark.is_tag))
        if line.strip():
            yield Document(line, marks, document.is_complete)
        start = end + 1
