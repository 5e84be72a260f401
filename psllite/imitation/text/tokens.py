"""Plain text as sentences: one a line."""

import re

from psllite.imitation.text.sentences import Sentence, composed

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
    lines = map(tokenise, re.split("[\r\n]", composed(text)))
    return [Sentence(words) for words in lines if words]
