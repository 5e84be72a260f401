"""Have lark compile grammar.lark to grammar.json: ``python -m psllite.language.compile_grammar``.

Importing lark and building the table would cost every run more than parsing its rules does.
"""

import json
from typing import Any

from lark import Lark
from lark.lexer import Lexer
from lark.parsers.lalr_analysis import Shift

from psllite.files.atomic import write_atomically
from psllite.language.lalr import TABLE


class _NoLexer(Lexer):
    def __init__(self, _: object) -> None:
        pass

    def lex(self, tokens: Any) -> Any:  # type: ignore[override]
        return iter(tokens)


def lark_parser() -> Lark:
    """Lark's own parser for the grammar, which takes a list of lark tokens."""
    grammar = TABLE.with_suffix(".lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer=_NoLexer)


def compile_table() -> dict[str, Any]:
    """The table that `lalr.parse` describes. States are numbered in the order they are reached."""
    parser: Any = lark_parser()
    table = parser.parser.parser._parse_table
    order = [table.start_states["start"]]
    rules: list[Any] = []
    states = []
    for state in order:
        actions = {}
        for symbol, (action, argument) in sorted(table.states[state].items()):
            known = order if action is Shift else rules
            if argument not in known:
                known.append(argument)
            number = known.index(argument)
            actions[symbol] = number if action is Shift else -1 - number
        states.append(actions)
    accept = order.index(table.end_states["start"])
    return {"accept": accept, "rules": list(map(_rule, rules)), "states": states}


def _rule(rule: Any) -> list[Any]:
    positions = iter(range(len(rule.expansion)))
    left_out = rule.options.empty_indices or [False] * len(rule.expansion)
    picks = [None if missing else next(positions) for missing in left_out]
    picks = [p for p in picks if p is None or not getattr(rule.expansion[p], "filter_out", False)]
    inline = rule.options.expand1 and not rule.alias
    return [rule.origin.name, len(rule.expansion), rule.alias or rule.origin.name, picks, inline]


if __name__ == "__main__":
    with write_atomically(TABLE) as file:
        file.write(json.dumps(compile_table(), separators=(",", ":")).replace("},", "},\n") + "\n")
