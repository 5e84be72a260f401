"""Plain text as sentences: one a line."""

import re
from collections.abc import Sequence

from psllite.imitation.text.sentences import Sentence, composed, squeezed

# Combining marks belong to their word, though \w does not match them.
_LETTER = r"[\w\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e]"
_TOKEN = re.compile(
    r"https?://\S*[\w/]|\d+(?:[.,:]\d+)+|(?:[^\W\d]\.){2,}"
    rf"|{_LETTER}+(?:[-'’\u200c\u200d]{_LETTER}+)*"
    # A flag, or any other mark with what makes one emoji of it.
    r"|[\U0001f1e6-\U0001f1ff]{2}|\S(?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d\S)*"
)


def tokenise(line: str) -> list[str]:
    """Words, numbers, addresses and single marks."""
    return _TOKEN.findall(line)


def split_text(text: str) -> list[Sentence]:
    lines = ((line, tokenise(composed(line))) for line in re.split("[\r\n]", text))
    return [Sentence(words, text=line) for line, words in lines if words]


def offsets(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Where each word starts and ends in the text that it was cut from."""
    found, end = [], 0
    for word in words:
        left = len(squeezed(word))
        while left and text[end : end + 1].isspace():
            end += 1
        start = end
        while left > 0 and end < len(text):
            left, end = left - len(squeezed(text[end])), end + 1
        found.append((start, end))
    return found
