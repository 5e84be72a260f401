"""The tokens of one rule to a tree, or to a message that says what was expected.

Logic and arithmetic share one grammar, which accepts more than PSL does. `lowering` then refuses
what is out of place, and can say why in a modeller's words. Each method of `_Parser` gives its part
of the grammar, with tokens' kinds in capitals and ``[...]`` around what may be left out.
"""

from collections.abc import Callable, Iterator
from typing import Any

from psllite.errors import LimitError, RuleError
from psllite.language.limits import NESTING
from psllite.language.parsing.tokens import OPERAND_STARTS, Locate, Token, refuse_strays

Node = Any  # a Tree or a Token

# From the loosest to the tightest: the kind of tree, its operators, and whether they chain.
_LEVELS = (
    ("implication", ("ARROW",), False),
    ("disjunction", ("OR",), True),
    ("conjunction", ("AND",), True),
    ("relation", ("RELATION", "COMPARISON"), False),
    ("sum", ("PLUS", "MINUS"), True),
    ("product", ("TIMES",), True),
)
_LEVEL_OF = {sign: level for level, (_, signs, _) in enumerate(_LEVELS) for sign in signs}
_IMPLICATION, _DISJUNCTION, _SUM = (_LEVEL_OF[sign] for sign in ("ARROW", "OR", "PLUS"))
_TERMS = ("NAME", "STRING")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORDS = {"and": "&", "or": "|", "not": "!", "implies": "->", "then": "->", "v": "|"}
_ARITHMETIC = ("PLUS", "MINUS", "TIMES", "RELATION", "COMPARISON", "PAIR")
_ATOM = "an atom, such as Friend(A, B)"
_ENDING = "a rule has a weight and may end in ^2, or has no weight and ends in a dot"


class Tree:
    """Its children are trees and tokens, without brackets, commas and colons."""

    def __init__(self, kind: str, *children: Node) -> None:
        self.kind, self.children = kind, children


def find(node: Node, kind: str) -> Iterator[Tree]:
    """The trees of that kind, at any depth."""
    if isinstance(node, Tree):
        if node.kind == kind:
            yield node
        for child in node.children:
            yield from find(child, kind)


def bare(node: Node) -> Node:
    """Without the brackets around it."""
    while node.kind == "group":
        node = node.children[0]
    return node


def has_atom(node: Node) -> bool:
    """Whether it depends on the data: a variable that is used as a number counts too."""
    if not isinstance(node, Tree):
        return bool(node.kind == "NAME")
    return node.kind in ("atom", "comparison") or any(map(has_atom, node.children))


def parse_tree(tokens: list[Token], locate: Locate) -> Tree:
    refuse_strays(tokens, locate)
    return _Parser(_with_pairs(_with_implied_times(tokens, locate)), locate).statement()


class _Parser:
    """Recursive descent. ``token`` is the next to be read, and ``at`` is its index."""

    def __init__(self, tokens: list[Token], locate: Locate) -> None:
        self.tokens, self.locate = [*tokens, Token("END", "", tokens[-1].end)], locate
        self.at, self.token = 0, tokens[0]

    def take(self, *kinds: str) -> Token | None:
        """The next token, if it is of one of these kinds."""
        token = self.token
        if token.kind not in kinds:
            return None
        self.at += 1
        self.token = self.tokens[self.at]
        return token

    def need(self, kind: str, wanted: str = "") -> Token:
        if (token := self.take(kind)) is None:
            raise self.error(wanted)
        return token

    def error(self, wanted: str = "") -> RuleError:
        message, offset = _diagnose(self.tokens, self.at, wanted)
        return RuleError(message, self.locate(offset))

    def listed(self, item: Callable[[], Node]) -> list[Node]:
        """item (, item)*"""
        items = [item()]
        while self.take("COMMA"):
            items.append(item())
        return items

    def statement(self) -> Tree:
        """[weight] expression [DOT | EXPONENT] filter*
        | [TARGET] atom (IF | DEFINE) (expression | TABLE) [DOT]
        """
        target = self.take("TARGET")
        weight = None if target else self.weight()
        left = self.atom() if target else self.expression()
        if target or (not weight and left.kind == "atom" and self.token.kind in ("IF", "DEFINE")):
            sign = self.take("DEFINE") or self.need("IF", ":- and a body")
            right = self.take("TABLE") or self.expression()
            tree = Tree("definition", target, left, sign, right, self.take("DOT"))
        else:
            tree = Tree("rule", weight, left, self.take("DOT", "EXPONENT"), *self.filters())
        if self.token.kind != "END":
            raise self.error()
        return tree

    def weight(self) -> Tree | None:
        """[FROZEN] [MINUS] NUMBER factors ["[" names [OR [names]] "]" [TABLE] factors] :"""
        kinds = [token.kind for token in self.tokens[:4] if token.kind not in ("FROZEN", "MINUS")]
        if kinds[:2] not in (["NUMBER", "SCALE"], ["NUMBER", "LSQB"], ["NUMBER", "COLON"]):
            return None
        start = self.take("FROZEN"), self.take("MINUS"), self.need("NUMBER")
        factors, per = self.factors(), None
        if self.take("LSQB"):
            outcome, bar = self.listed(self.variable), self.take("OR")
            given = self.listed(self.variable) if bar and self.token.kind == "NAME" else []
            self.need("RSQB", "a comma or ]")
            per = Tree("per", outcome, given if bar else None, self.take("TABLE"))
            factors += self.factors()
        self.need("COLON", "a colon")
        return Tree("weight", *start, per, *factors)

    def factors(self) -> list[Node]:
        """(SCALE (atom | NAME))*"""
        found: list[Node] = []
        while sign := self.take("SCALE"):
            found += sign, self.atom() if self.opens_atom() else self.variable()
        return found

    def filters(self) -> Iterator[Tree]:
        """("{" NAME : expression "}")*"""
        while self.take("LBRACE"):
            variable = self.variable()
            self.need("COLON", "a colon")
            yield Tree("filter", variable, self.expression(_DISJUNCTION))
            self.need("RBRACE")

    def expression(self, loosest: int = _IMPLICATION) -> Node:
        """Factors, joined by the operators of that level and of the tighter ones."""
        node, tightest = self.factor(), len(_LEVELS) - 1
        while loosest <= (level := _LEVEL_OF.get(self.token.kind, -1)) <= tightest:
            kind, signs, chains = _LEVELS[level]
            parts = [node, self.take(*signs), self.expression(level + 1)]
            while chains and self.token.kind in signs:
                parts += self.take(*signs), self.expression(level + 1)
            node, tightest = Tree(kind, *parts), level - 1
        return node

    def factor(self) -> Node:
        """NOT* operand | MINUS operand"""
        if minus := self.take("MINUS"):
            return Tree("negative", minus, self.operand())
        signs = []
        while sign := self.take("NOT"):
            signs.append(sign)
        return Tree("negation", *signs, self.operand()) if signs else self.operand()

    def operand(self) -> Node:
        """[READING] atom | term [PAIR term] | NUMBER | CARDINALITY | function | "(" expression ")"

        A term is a NAME or a STRING.
        """
        if self.opens_atom():
            return self.atom()
        if term := self.take(*_TERMS):
            if sign := self.take("PAIR"):
                return Tree("comparison", term, sign, self.take(*_TERMS))
            return term
        if word := self.take("READING"):
            return Tree("reading", word, self.atom())
        if name := self.take("FUNCTION"):
            return self.function(name)
        if self.take("LPAR"):
            group = Tree("group", self.expression())
            self.need("RPAR")
            return group
        return self.take("CARDINALITY") or self.need("NUMBER", _ATOM)

    def function(self, name: Token) -> Tree:
        """FUNCTION "[" expression : expression "]", or with a list of them in "[ ]" or "( )"."""
        opener = self.take("LPAR") or self.need("LSQB", "( or [")
        kind, inputs = "function", self.listed(lambda: self.expression(_DISJUNCTION))
        if opener == "[" and len(inputs) == 1 and self.take("COLON"):
            kind, inputs = "aggregate", [*inputs, self.expression(_DISJUNCTION)]
        self.need("RSQB" if opener == "[" else "RPAR")
        return Tree(kind, name, *inputs)

    def opens_atom(self) -> bool:
        return self.token.kind == "NAME" and self.tokens[self.at + 1].kind == "LPAR"

    def atom(self) -> Tree:
        """NAME "(" argument (, argument)* ")" """
        name = self.need("NAME", _ATOM)
        self.need("LPAR", "(")
        arguments = self.listed(self.argument)
        self.need("RPAR")
        return Tree("atom", name, *arguments)

    def argument(self) -> Node:
        """[term :] value"""
        if self.token.kind in _TERMS and self.tokens[self.at + 1].kind == "COLON":
            column = self.take(*_TERMS)
            self.need("COLON")
            return Tree("named", column, self.value())
        return self.value()

    def value(self) -> Node:
        """PLUS NAME | WILDCARD | a sum"""
        if plus := self.take("PLUS"):
            return Tree("summed", plus, self.variable())
        return self.take("WILDCARD") or self.expression(_SUM)

    def variable(self) -> Token:
        return self.need("NAME", "a variable")


def _with_implied_times(tokens: list[Token], locate: Locate) -> list[Token]:
    """Write out the ``*`` of ``0.5 A(X)``, and hold brackets to the nesting limit."""
    written: list[Token] = []
    opened_by_name: list[bool] = []
    after_coefficient = False
    for token in tokens:
        if after_coefficient and token.kind in ("NAME", "LPAR") and token.lower() not in _WORDS:
            # Beside an arrow, a new line after a number more likely lacks a dot than a *.
            same_line = locate(written[-1].start).line == locate(token.start).line
            if same_line or not any(token.kind == "ARROW" for token in tokens):
                written.append(Token("TIMES", "", token.start))
        if token.kind == "NUMBER" and written and written[-1] == "^":
            message = f"after a rule, write ^{token} with no space; for a power, multiply"
            raise RuleError(message, locate(written[-1].start))
        after_coefficient = token.kind in ("NUMBER", "CARDINALITY")
        if token in _CLOSERS:
            opened_by_name.append(bool(written) and written[-1].kind == "NAME")
            if len(opened_by_name) > NESTING:
                raise LimitError(f"brackets may nest at most {NESTING} deep", locate(token.start))
        elif token.kind in ("RPAR", "RSQB", "RBRACE") and opened_by_name:
            after_coefficient = not opened_by_name.pop() and token != "}"
        written.append(token)
    return written


def _with_pairs(tokens: list[Token]) -> list[Token]:
    """Mark as a PAIR each operator that compares two arguments, as in ``A != B`` and ``A - B``.

    In ``A - B > 3`` and ``A == B + 1`` it is part of something larger. A sum of LINQS PSL's has no
    such thing, and compares two arguments wherever they stand.
    """
    kinds = ["", "", *(token.kind for token in tokens), "", ""]
    if "COMPARISON" not in kinds and "MINUS" not in kinds:
        return tokens
    marked = list(tokens)
    in_call: list[bool] = []
    for index, token in enumerate(tokens):
        before, left, kind, right, after = kinds[index : index + 5]
        if kind in ("LPAR", "LSQB"):
            in_call.append(left in ("NAME", "FUNCTION") or any(in_call))
        elif kind in ("RPAR", "RSQB") and in_call:
            in_call.pop()
        elif kind in ("COMPARISON", "MINUS") and {left, right} <= {*_TERMS}:
            alone = before not in _ARITHMETIC and after not in _ARITHMETIC
            is_free = after != "LPAR" and before != "PAIR"
            if is_free and (alone or (not any(in_call) and is_linqs_sum(tokens))):
                marked[index] = Token("PAIR", token, token.start)
                kinds[index + 2] = "PAIR"
    return marked


def is_linqs_sum(tokens: list[Token]) -> bool:
    """Whether there is no condition, definition or named column, so that ``A - B`` compares."""
    if any(token.kind in ("ARROW", "IF", "DEFINE") for token in tokens):
        return False
    return not any(
        token.kind == "COLON" and opener.kind in ("LPAR", "COMMA")
        for opener, token in zip(tokens, tokens[2:], strict=False)
    )


def _unclosed(tokens: list[Token]) -> list[int]:
    stack: list[int] = []
    for index, token in enumerate(tokens):
        if token in _CLOSERS:
            stack.append(index)
        elif stack and token == _CLOSERS[tokens[stack[-1]]]:
            stack.pop()
    return stack


def _diagnose(tokens: list[Token], index: int, wanted: str) -> tuple[str, int]:
    """The message and its offset, for a parser that stopped at ``tokens[index]``.

    ``wanted`` is empty after a whole expression, where many things could come.
    """
    token, before, nothing = tokens[index], tokens[index - 1], tokens[-1]
    for word in (token, before):
        if word.kind == "NAME" and word.lower() in _WORDS and token.kind not in ("RPAR", "END"):
            return f"write {_WORDS[word.lower()]} for {word}", word.start
    unclosed = _unclosed(tokens[:index])
    bracket = tokens[unclosed[-1]] if unclosed else nothing
    in_atom = bracket == "(" and tokens[unclosed[-1] - 1].kind == "NAME"
    offset = token.start
    if token.kind in ("IF", "DEFINE"):
        return f"{token} follows one atom, as in Total(A), and no weight; or write <- or =", offset
    if token.kind == "WILDCARD":
        return "_ is a whole argument of an atom, as in Road(A, _)", offset
    if token.kind == "TARGET":
        return "target starts a definition: target Works(N, D) :- Nurse(N) & Day(D) .", offset
    if in_atom and before.kind in ("LPAR", "COMMA", "PLUS"):
        if before is bracket and token == ")":
            return "a predicate takes at least one argument", offset
        return _expected("a variable or a quoted constant", token), offset
    if in_atom:
        return _expected(f", or ) in {tokens[unclosed[-1] - 1]}(...)", token), offset
    if token.kind in ("RPAR", "RSQB", "RBRACE") and not unclosed:
        return f"this {token} closes nothing", offset
    if wanted == _ATOM and token.kind in ("DOT", "EXPONENT", "END") and index:
        return f"the rule stops after {before}; expected an atom or a number", offset
    if wanted:
        return _expected(wanted, token), offset
    if before.kind == "NAME" and token == ":" and not unclosed:
        return f"a weight is a number, not {before}", before.start
    is_bare_term = before.kind in _TERMS and tokens[index - 2].kind != "PAIR"
    if is_bare_term and token.kind in (*OPERAND_STARTS, "LSQB", "TABLE"):
        if index > 2 and tokens[index - 2] == "" and tokens[index - 3].kind == "NUMBER":
            return f"expected an operator between {tokens[index - 3]} and {before}", before.start
        return f"expected arguments in brackets after {before}, or a comparison", offset
    if unclosed and unclosed[-1] in _unclosed(tokens):
        return f"this {bracket} is never closed with {_CLOSERS[bracket]}", bracket.start
    if token.kind in ("RPAR", "RSQB", "RBRACE") or bracket == "[":
        return _expected(_CLOSERS[bracket], token), offset
    return _misplaced(token, before), offset


def _expected(what: str, token: Token) -> str:
    return f"expected {what}, but " + (f"found {token[:40]}" if token else "the rule ends")


def _misplaced(token: Token, before: Token) -> str:
    if token.kind in ("DOT", "EXPONENT"):
        return "filters come last, after the dot or ^2" if before == "}" else _ENDING
    if token.kind == "TABLE":
        return "a table of weights follows a weight and its variables: 1.0 [T] {'ai': 0.5}: ..."
    if token.kind == "COLON" and before == ")":
        return "a weight starts with a number, which atoms may multiply: 1.0 * Worth(I): ..."
    if token.kind == "COLON":
        return "a colon follows a weight, which is a number; only atoms and variables may scale it"
    if token.kind == "ARROW":
        return "a rule has one arrow; join conditions with &"
    if token.kind in ("RELATION", "COMPARISON", "PAIR"):
        return "comparisons cannot be chained; join tests with &, and for a sum write two rules"
    if token.kind == "COMMA":
        return "join atoms with & or |, and write decimals with a point"
    if token.kind in OPERAND_STARTS:
        return (
            f"expected an operator such as & or -> before {token[:40]}; if a new rule starts "
            "here, each rule needs a weight before it or a dot after it"
        )
    return _expected("an operator or the end of the rule", token)
