import pytest

from psllite.errors import LimitError, RuleError
from psllite.language import parse_rule, parse_rules

# The caret belongs under what follows the mark ▸.
MISTAKES = {
    "1: Friend(A, B ▸& Smokes(A) -> Smokes(B)": "expected , or ) in Friend(...)",
    "1: A(X) -> B(X▸": "but the rule ends",
    "1: ▸(A(X) & B(X) -> C(X)": "never closed",
    "1: A(X)▸) -> B(X)": "closes nothing",
    "1: A(X) ▸AND B(X) -> C(X)": "write & for AND",
    "1: (A(X)) ▸or (B(X)) -> C(X)": "write | for or",
    "1: A(X) -> ▸not B(X)": "write ! for not",
    "1: A(X) -> B(X) ▸& C(X)": "one rule for each atom",
    "1: A(X) ▸| B(X) -> C(X)": "a body joins",
    "A(X) -> B(X)▸": "put a weight before the rule",
    "A(X) -> B(X)▸\n1: !A(X)": "put a weight before the rule",
    "A(X) -> B(X)\n▸B(X) -> C(X) .": "a weight before it or a dot after it",
    "1: A(X) -> B(X) ▸.": "remove one of them",
    "1: A(X) -> B(X) ^2 ▸.": "has no weight and ends in a dot",
    "1: A(X) -> B(X)\nB(X) -> C(X) ▸& D(X) .": "one rule for each atom",
    "1: A(X) -> B(X)\nB(X) -> C(X ▸.": "expected , or )",
    "A(X) -> B(X) ▸^2": "needs a weight",
    "1: A(X) -> B(X) ▸^3": "^1 or ^2",
    "1: A(X) -> B(X) ▸^ 2": "write ^2 with no space",
    "1.0 ▸A(X) -> B(X) ^2": "colon after the weight",
    "▸w: A(X) -> B(X)": "a weight is a number",
    "▸.5: A(X) -> B(X)": "write 0.5",
    "0▸,5: A(X) -> B(X)": "decimals with a point",
    "A(X) -> B(X)\n▸.5: !B(X)": "write 0.5",
    "1: A(X) <= ▸.5": "write 0.5",
    "1: A(X) ▸=> B(X)": "write -> for an implication",
    "1: A(X) ▸→ B(X)": "write -> for →",
    "1: A(X)▸, B(X) -> C(X)": "join atoms with &",
    "1: A(X) -> B(X) ▸-> C(X)": "one arrow",
    "1: A(X) -> ▸^2": "the rule stops after ->",
    "1: A(X, ▸'bob) -> B(X)": "not closed",
    "1: A(X, ▸‘bob’) -> B(X)": "straight quotes",
    "1: A(X, 'c:▸\\data') -> B(X)": "unknown escape",
    "1: Caf▸é(X) -> B(X)": "ASCII",
    "target A(X) ▸<- B(X) .": "expected :- and a body",
    "A(X) := @Count▸[B(X, Y) .": "never closed with ]",
    "A(X) := @Sum[Y : B(X, Y)▸, C(Y)] .": "expected ]",
    "1: A(▸) -> B(X)": "at least one argument",
    "1: Rain▸ -> Wet": "arguments in brackets after Rain",
    "1: A(X) ▸/* note": "never closed",
    "1: A(X) & ▸!(B(X) | C(X)) -> D(X)": "group cannot be negated",
    "1: A(X) -> ▸-B(X)": "write ! to negate",
    "1: A(Person) -> B(▸Persn)": "did you mean Person?",
    "1: A(X) -> B(X, ▸red)": "write 'red'",
    "1: A(▸X)": "write A(X) = 1",
    "1: A(X) & X != ▸Y -> B(X)": "Y is unbound",
    "▸1: 'a' == 'b'": "at least one atom",
    "1: A(▸+X) -> B('b')": "needs a rule with <=",
    "1: A(X) -> B(X) {▸X: C(X)}": "only an arithmetic rule",
    "A(X) ▸== B(X) .": "compare with <=, >= or =",
    "0 <= A(X) ▸<= 1 .": "write two rules",
    "▸-A(X) <= 1 .": "write -1 * A(X)",
    "A(X) * ▸2 <= 1 .": "goes before its atom",
    "2 * (▸A(X) + B(X)) <= 1 .": "a sum cannot be multiplied",
    "1 / ▸A(X) <= 1 .": "linear",
    "▸@Max[A(X), 1] <= B(X) .": "coefficient of another atom",
    "(▸1 - A(X)) * (1 - B(X)) <= 1 .": "linear",
    "(1 - A(X)) ▸B(X) <= 1 .": "expected an operator",
    "(▸X != Y) * A(X, Y) <= 1 .": "has no value",
    "▸A(X, +Y) * B(+X) <= 1 .": "no Y to sum over",
    "A(+X) + S(▸X) * B(Y) <= 1 .": "in another term",
    "1 * W(▸X): A(+X) = 1": "one weight",
    "1 * W(▸+X): A(X) = 1": "one weight",
    "1 ▸/ W(X): !A(X)": "not divide",
    "W(X)▸: !A(X)": "1.0 * Worth(I)",
    "1 [▸| X]: !A(X)": "expected a variable",
    "▸1 [X | X]: !A(X)": "twice",
    "▸1 [X | Y]: !A(X)": "ordinary variable",
    "A(X) ▸< -1 .": "sums compare with",
    "▸!A(X) <= 1 .": "write 1 - A(X)",
    "A(X) ▸/ (2 - 2) <= 1 .": "division by zero",
    "A(X) <= ▸1e999 .": "too large",
    "A(X) <= ▸@Sum[1, 2] .": "a number and a body",
    "▸1 <= 2 .": "at least one atom",
    "A(+X) <= B(▸X) .": "only once",
    "A(X) <= ▸|X| .": "needs +X",
    "A(X, +Y) + (X != ▸Y) <= 1 .": "in a filter",
    "A(X, +Y) <= 1 . {▸X: B(X)}": "needs +X",
    "A(+X, +Y) <= 1 . {X: B(X, ▸Y)}": "may use only X",
    "1: A(+X) <= 1 {X: B(X)} ▸^2": "filters come last",
    "▸1 [T]: !A(X)": "ordinary variable",
    "▸1 [X, X]: !A(X)": "twice",
    "1 [X] {▸('a', 'b'): 1}: !A(X)": "one constant for each",
    "1 [X] {'a': 1, ▸'a': 2}: !A(X)": "already have a weight",
    "1 [X] {'a': ▸-1}: !A(X)": "not negative",
    "1 [X] {▸a: 1}: !A(X)": "a quoted constant",
    "1 [X] {'a': 1, ▸}: !A(X)": "a quoted constant",
    "1 [X] {'a' ▸1}: !A(X)": "a colon",
    "1 [X] {'a': 1 ▸'b': 1}: !A(X)": "a comma or }",
    "1 [X] {'a': ▸1e999}: !A(X)": "too large",
    "1 [X, Y] {('a', '▸\\q'): 1}: !A(X, Y)": "unknown escape",
    "1 [X] ▸{'a': 1} !A(X)": "ends with } and a colon",
    "1 [X] ▸{'a': 1: !A(X)": "ends with } and a colon",
}


@pytest.mark.parametrize("marked", MISTAKES)
def test_a_mistake_is_named_and_pointed_at(marked):
    with pytest.raises(RuleError) as caught:
        parse_rules("# a model\n" + marked.replace("▸", ""), "model.psl")
    before = marked.partition("▸")[0].split("\n")
    message, line, caret = str(caught.value).split("\n")
    assert MISTAKES[marked] in message
    assert message.startswith(f"model.psl:{len(before) + 1}:{len(before[-1]) + 1}: ")
    assert line.startswith(f"    {before[-1]}".rstrip())
    assert caret == " " * (4 + len(before[-1])) + "^"


def test_one_rule_means_one():
    for text in ("# none", "1: !A(X) 2: !B(X)"):
        with pytest.raises(RuleError, match="expected one rule"):
            parse_rule(text)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("1: " + "(" * 1000 + "!A(X)" + ")" * 1000, "50 deep"),
        ("1: " + "A(X) & " * 100_000 + "A(X) -> B(X)", "10,000"),
        ("1: " + "!" * 100_000 + "A(X)", "10,000"),
        ("A(+X) <= " + "|X| * " * 1000 + "1 .", "40 operations"),
        (" " * 50_000_001, "50 MB"),
        ("1: A(X) -> B(" + "Y" * 100_000 + ")", "1,000 characters"),
    ],
    ids=["brackets", "length", "negations", "coefficient", "text", "name"],
)
def test_limits(text, limit):
    with pytest.raises(LimitError, match=limit) as caught:
        parse_rules(text)
    assert len(str(caught.value)) < 500


def test_a_weight_table_is_bounded_by_the_limit_on_a_file(monkeypatch):
    monkeypatch.setattr("psllite.language.parsing.tokens.FILE_TOKENS", 100)
    with pytest.raises(LimitError, match="a rule file may have at most 100"):
        parse_rules("1 [X] {" + ", ".join(f"'{number}': 2" for number in range(100)) + "}: !A(X)")


def test_a_weight_table_may_have_comments_and_awkward_constants():
    table = "{ # '}\n ('}:', /* 'x' */ \"#\" // 'y'\n) : 1e-9 , ('\\'', '/'): 2 } /* */"
    rule = parse_rule(f"1 [X, Y] {table} : A(X, Y, +Z) <= @Min[1, 2] {{Z: B(Z)}}")
    assert rule.weights == ((("}:", "#"), 1e-9), (("'", "/"), 2.0))
    assert len(rule.filters) == 1


def test_within_the_limits():
    assert str(parse_rule("1: " + "!(" * 49 + "A(X)" + ")" * 49)) == "1.0: !A(X)"
    assert len(parse_rule("1: " + "A(X) & " * 1900 + "A(X) -> B(X)").body) == 1901
    table = ", ".join(f"'{number}': 2" for number in range(5000))
    assert len(parse_rule(f"1 [X] {{{table}}}: !A(X)").weights) == 5000
