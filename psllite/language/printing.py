"""Rules to text that parses back to equal rules, and that LINQS PSL reads the same way."""

from collections.abc import Iterable

from psllite.language.rules import (
    Argument,
    ArithmeticRule,
    Atom,
    Cardinality,
    Coefficient,
    Comparison,
    Constant,
    Junction,
    Literal,
    LogicalRule,
    Operation,
    Rule,
    SumVariable,
    Term,
)

_ESCAPED = str.maketrans({"\\": r"\\", "'": r"\'", "\t": r"\t", "\n": r"\n", "\r": r"\r"})
_SUM, _PRODUCT, _OPERAND = range(3)


def quote(text: str) -> str:
    """A constant as it is written in a rule."""
    return f"'{text.translate(_ESCAPED)}'"


def format_rules(rules: Iterable[Rule]) -> str:
    """The text of a rule file."""
    return "".join(f"{rule}\n" for rule in rules)


def format_part(part: object) -> str:
    if isinstance(part, Rule):
        return _rule(part)
    if isinstance(part, Literal | Junction):
        return _condition(part)
    if isinstance(part, Atom | Comparison):
        return _operand(part)
    assert isinstance(part, Argument)
    return _argument(part)


def _rule(rule: Rule) -> str:
    ending = " ." if rule.hard else " ^2" if rule.squared else ""
    if isinstance(rule, ArithmeticRule):
        text = f"{format_sum(rule.left)} {rule.relation} {format_sum(rule.right)}"
        for clause in rule.filters:
            ending += f" {{{clause.variable}: {_condition(clause.condition)}}}"
    else:
        assert isinstance(rule, LogicalRule)
        text = " | ".join(map(str, rule.head))
        if rule.body:
            text = f"{' & '.join(map(str, rule.body))} -> {text}"
    return format_weight(rule) + text + ending


def _argument(argument: Argument) -> str:
    if isinstance(argument, Constant):
        return quote(argument.text)
    return f"+{argument.name}" if isinstance(argument, SumVariable) else argument.name


def _operand(operand: Atom | Comparison) -> str:
    if isinstance(operand, Atom):
        return f"{operand.predicate}({', '.join(map(_argument, operand.arguments))})"
    return f"({_argument(operand.left)} {operand.operator} {_argument(operand.right)})"


def _condition(condition: Literal | Junction) -> str:
    if isinstance(condition, Literal):
        return "!" * condition.negated + _operand(condition.atom)
    return f" {condition.operator} ".join(
        f"({_condition(part)})"
        if isinstance(part, Junction) and part.operator == "|"
        else _condition(part)
        for part in condition.operands
    )


def format_number(number: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(number) + 0.0).replace("e+", "e")


def format_weight(rule: Rule) -> str:
    if rule.weight is None:
        return ""
    text = "frozen " * rule.frozen + format_number(rule.weight)
    if rule.per:
        text += f" [{', '.join(rule.per)}]"
    if rule.weights:
        entries = (f"{_key(key)}: {format_number(weight)}" for key, weight in rule.weights)
        text += f" {{{', '.join(entries)}}}"
    return f"{text}: "


def _key(constants: tuple[str, ...]) -> str:
    text = ", ".join(map(quote, constants))
    return text if len(constants) == 1 else f"({text})"


def _coefficient(value: Coefficient, within: int) -> str:
    """In brackets if it binds less tightly than ``within``."""
    if isinstance(value, Cardinality):
        return f"|{value.variable}|"
    if not isinstance(value, Operation):
        return format_number(value).removesuffix(".0")
    if value.operator in ("max", "min"):
        sides = f"{_coefficient(value.left, _SUM)}, {_coefficient(value.right, _SUM)}"
        return f"@{value.operator.title()}[{sides}]"
    binds = _SUM if value.operator in "+-" else _PRODUCT
    left, right = _coefficient(value.left, binds), _coefficient(value.right, binds + 1)
    text = f"{left} {value.operator} {right}"
    return f"({text})" if binds < within else text


def _subtracted(coefficient: Coefficient) -> Coefficient | None:
    """What to write after a minus sign, if the coefficient is a negation."""
    if isinstance(coefficient, Operation):
        return coefficient.right if (coefficient.operator, coefficient.left) == ("*", -1) else None
    return None if isinstance(coefficient, Cardinality) or coefficient >= 0 else -coefficient


def format_sum(terms: tuple[Term, ...]) -> str:
    parts = []
    for index, term in enumerate(terms):
        after_number = index > 0 and terms[index - 1].atom is None
        before_number = index + 1 < len(terms) and terms[index + 1].atom is None
        coefficient, sign = term.coefficient, "+"
        subtracted = _subtracted(coefficient)
        if index and subtracted is not None and not (term.atom is None and before_number):
            coefficient, sign = subtracted, "-"
        if term.atom is None:
            text = _coefficient(coefficient, _PRODUCT)
        else:
            text = _scaled(coefficient, term.atom, after_number, before_number)
        parts.append(f"{sign} {text}" if index else text)
    return " ".join(parts)


def _scaled(
    coefficient: Coefficient, atom: Atom | Comparison, after_number: bool, before_number: bool
) -> str:
    """In brackets where LINQS PSL would merge a coefficient with the number beside it."""
    text, merges = _operand(atom), False
    if isinstance(coefficient, Operation) and coefficient.operator == "/":
        text += f" / {_coefficient(coefficient.right, _OPERAND)}"
        coefficient, merges = coefficient.left, before_number
    if coefficient != 1:
        text = f"{_coefficient(coefficient, _PRODUCT)} * {text}"
        merges |= after_number
    return f"({text})" if merges else text
