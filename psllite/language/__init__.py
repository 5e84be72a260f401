"""The rule language: parsing, checking, printing and building rules.

Only `Rule`, `Predicate` and `variables` are public. The rest is for the other packages.
"""

from psllite.language.builder import Predicate, variables
from psllite.language.parsing.parser import parse_atom, parse_rule, parse_rules, read_rules
from psllite.language.printing import format_rules, quote
from psllite.language.program import Program
from psllite.language.rules import (
    ArithmeticRule,
    Atom,
    Cardinality,
    Comparison,
    Constant,
    Filter,
    Junction,
    Literal,
    LogicalRule,
    Operation,
    Rule,
    SumVariable,
    Term,
    Variable,
)

__all__ = [
    "ArithmeticRule",
    "Atom",
    "Cardinality",
    "Comparison",
    "Constant",
    "Filter",
    "Junction",
    "Literal",
    "LogicalRule",
    "Operation",
    "Predicate",
    "Program",
    "Rule",
    "SumVariable",
    "Term",
    "Variable",
    "format_rules",
    "parse_atom",
    "parse_rule",
    "parse_rules",
    "quote",
    "read_rules",
    "variables",
]
