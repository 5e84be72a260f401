"""Any rule as a plain one, which has only atoms of variables and constants.

Each test, computed argument, ``_``, wide table and condition becomes an atom of a *helper*: a
predicate that a definition derives before grounding. So ``Age(P) >= 18 -> Votes(P)`` is ground as
``H(P) -> Votes(P)``, with ``H(P) :- Age(P) >= 18``, and nothing after this knows the difference.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from psllite.errors import RuleError
from psllite.language.bindings import bound_by, computed_in
from psllite.language.expressions import (
    TRUTH_VALUED,
    Calculated,
    Call,
    Computed,
    Expression,
    Number,
    Part,
    Wildcard,
    as_expression,
    atoms_in,
    is_plain,
    variables_in,
)
from psllite.language.notation import NAME, quote
from psllite.language.products import summed, with_sums
from psllite.language.rules import ArithmeticRule, Definition, LogicalRule, Rule
from psllite.language.terms import (
    Argument,
    Atom,
    Coefficient,
    Comparison,
    Constant,
    Junction,
    Literal,
    Operation,
    Term,
    Variable,
)

# A quoted constant, or a name with any sign that shows it to be no variable.
_WORD = rf"'(?:[^'\\]|\\.)*'|[@0-9]?{NAME}[(:]?"


@dataclass(frozen=True, kw_only=True)
class Helper(Atom):
    """An atom that stands for what the user wrote. Its ``predicate`` is that text.

    One that is ``silent`` only gives variables their values, and no ground rule shows it.
    """

    definition: Definition
    silent: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.definition.head.key)

    def __str__(self) -> str:
        return self.predicate

    def shown(self, constants: Mapping[str, str]) -> str:
        """What the user wrote, with constants for the variables that have them."""

        def replaced(word: re.Match[str]) -> str:
            text = constants.get(word[0])
            if text is None:
                return word[0]
            return text if re.fullmatch(r"-?[0-9.]+", text) else quote(text)

        computed = [re.escape(name) for name in constants if " " in name or "@" in name]
        whole_arguments = (rf"(?:(?<=\()|(?<=[,:] )){name}(?=[,)])" for name in computed)
        return re.sub("|".join([*whole_arguments, _WORD]), replaced, self.predicate)


def plain(rule: Rule) -> Rule:
    """The rule as it is ground. It is made once, and kept on the rule as a cached property is."""
    if rule.is_plain or not isinstance(rule, LogicalRule | ArithmeticRule):
        return rule
    if "_plain" not in vars(rule):
        vars(rule)["_plain"] = (
            _logical(rule) if isinstance(rule, LogicalRule) else _arithmetic(rule)
        )
    return cast(Rule, vars(rule)["_plain"])


def _logical(rule: LogicalRule) -> Rule:
    true = rule.drivers
    if any(isinstance(driver, Calculated) for driver in true):
        # A test lists nothing, so in `D > 3 -> Works(D)` the head gives D its values.
        bound = bound_by([Literal(driver) for driver in true])
        heads = (literal.atom for literal in rule.head if type(literal.atom) is Atom)
        true += [atom for atom in heads if not bound >= variables_in([atom]).keys()]
    helpers = _Helpers(rule, true)
    body, head = (tuple(map(helpers.literal, side)) for side in (rule.body, rule.head))
    factors = tuple(map(helpers.atom, rule.factors))
    return replace(rule, body=(*body, *map(Literal, helpers.computed)), head=head, factors=factors)


def _arithmetic(rule: ArithmeticRule) -> Rule:
    unfiltered = replace(rule, filters=(), guard=())
    terms = [operand for operand in unfiltered.operands() if type(operand) is Atom]
    _check_summed(rule, {name for atom in terms for name in summed(atom)})
    helpers = _Helpers(rule, terms, rule.guard)

    def side(terms: Iterable[Term]) -> tuple[Term, ...]:
        return tuple(
            Term(helpers.coefficient(term.coefficient), term.atom and helpers.operand(term.atom))
            for term in terms
        )

    left, right = side(rule.left), side(rule.right)
    filters = tuple(replace(f, condition=helpers.condition(f.condition)) for f in rule.filters)
    factors = tuple(map(helpers.atom, rule.factors))
    # A term with the coefficient 0 says where a rule holds, and adds nothing to it.
    scopes = tuple(Term(0.0, atom) for atom in (*helpers.guard, *helpers.computed))
    return replace(
        rule, left=left + scopes, right=right, filters=filters, factors=factors, guard=()
    )


def _check_summed(rule: ArithmeticRule, summed_names: set[str]) -> None:
    """A variable that is not summed has one value in a ground rule, so no sum can decide it."""
    advice = "define a number for it, as in Size(I) := @Max[S : Items(item: I, size: S)]"
    for name, variable in variables_in(rule.guard).items():
        if name in summed_names:
            message = (
                f"{name} is summed over, so a condition on it goes in a filter, {{{name}: ...}}"
            )
            raise RuleError(f"{message}; for a coefficient, {advice}", variable.location)
    for argument in computed_in(atoms_in(rule.operands())):
        if names := summed_names & variables_in([argument]).keys():
            message = f"{min(names)} is summed over, so an argument cannot be computed from it"
            raise RuleError(f"{message}; put that atom in a definition", argument.location)
    known = summed_names | variables_in([*rule.guard, *rule.factors]).keys()
    for atom in atoms_in(rule.operands()):
        names = set(variables_in([atom]))
        if not names & summed_names or summed(atom):
            known |= names
    for operand in replace(rule, filters=(), guard=()).operands():
        for name, variable in variables_in([operand]).items():
            elsewhere = name in variables_in(atoms_in(rule.operands()))
            if isinstance(operand, Calculated) and elsewhere and name not in known:
                message = f"{name} would differ from one term of the sum to the next; {advice}"
                raise RuleError(message, variable.location)


class _Helpers:
    """Makes the helpers of one rule. ``true`` is what every ground rule of it has listed."""

    def __init__(
        self, rule: Rule, true: Sequence[Atom | Comparison], guard: Sequence[Literal] = ()
    ) -> None:
        self._rule = rule
        self._drivers = [
            _listed(driver)
            for driver in true
            if isinstance(driver, Atom) and not isinstance(driver, Calculated)
        ]
        self._tests = [Literal(driver) for driver in true if _is_test(driver)]
        self._guard = guard
        self.guard: list[Helper] = []
        if guard:
            self.guard.append(self._helper(" & ".join(map(str, guard)), guard, silent=True))
        self.computed: list[Helper] = []
        for argument in computed_in(rule.operands()):
            test = Call("==", (argument.expression, Variable(argument.name)), argument.location)
            body = [Literal(Calculated.of(test, argument.location))]
            self.computed.append(self._helper(argument.name, body, silent=True))

    def literal(self, literal: Literal) -> Literal:
        return replace(literal, atom=self.operand(literal.atom))

    def condition(self, condition: Literal | Junction) -> Literal | Junction:
        if isinstance(condition, Literal):
            return self.literal(condition)
        return replace(condition, operands=tuple(map(self.condition, condition.operands)))

    def coefficient(self, value: Coefficient) -> Coefficient:
        if isinstance(value, Operation):
            left, right = self.coefficient(value.left), self.coefficient(value.right)
            return replace(value, left=left, right=right)
        return self.atom(value) if isinstance(value, Atom) else value

    def operand(self, operand: Atom | Comparison) -> Atom | Comparison:
        return operand if isinstance(operand, Comparison) else self.atom(operand)

    def atom(self, atom: Atom) -> Atom:
        if isinstance(atom, Calculated):
            if _is_test(atom):
                return self._helper(str(atom), [Literal(atom)])
            return self._helper(str(atom), [], atom.expression)
        arguments = (
            Variable(part.name, part.location) if isinstance(part, Computed) else part
            for part in atom.arguments
        )
        atom = replace(atom, arguments=tuple(arguments))
        if is_plain(atom):
            return atom
        helper = self._helper(str(atom), [], with_sums(atom, ()))
        return with_sums(helper, summed(atom))

    def _helper(
        self,
        text: str,
        body: Sequence[Literal],
        value: Expression | None = None,
        silent: bool = False,
    ) -> Helper:
        import hashlib  # It loads OpenSSL, which plain rules can do without.

        parts: list[Part] = [*body] if value is None else [*body, value]
        names = variables_in(parts)
        whole = (*self._binders(parts), *body)
        # A predicate needs an argument, so a helper of no variables has a constant.
        arguments: tuple[Argument, ...] = tuple(names.values()) or (Number("1"),)
        spelling = tuple(atoms_in(self._rule.operands()))
        digest = hashlib.sha256(repr([*map(str, (*whole, value, *spelling))]).encode())
        places = [atom.location for atom in atoms_in(parts)] + [v.location for v in names.values()]
        place = next(filter(None, places), self._rule.location)
        head = Atom(f"_{digest.hexdigest()[:16]}", arguments, place)
        definition = Definition(head, whole, value, spelling=spelling, location=place)
        return Helper(text, arguments, place, definition=definition, silent=silent)

    def _binders(self, parts: Sequence[Part]) -> list[Literal]:
        """Literals of the rule that give values to the variables that ``parts`` only reads.

        One atom is best, as the helper is then no larger than its table.
        """
        names = variables_in(parts).keys()
        if bound_by(parts) >= names:
            return []
        conditions = [*self._guard] if self.guard else []  # The guard's own helper comes first.
        both = [*parts, *conditions]
        if conditions and bound_by(both) >= variables_in(both).keys():
            return conditions
        for driver in sorted(self._drivers, key=lambda atom: len(atom.arguments)):
            if bound_by([*parts, driver]) >= names:
                if isinstance(self._rule, ArithmeticRule):
                    return [Literal(driver)]
                # What else the rule says of these variables may rule out a text, or a divisor of 0.
                known = variables_in([driver]).keys()
                others = [*map(Literal, self._drivers), *self._earlier_tests(parts)]
                return [other for other in others if variables_in([other]).keys() <= known]
        tests = [test for test in self._tests if test not in parts and _is_crisp_test(test.atom)]
        return [*map(Literal, self._drivers), *conditions, *tests]

    def _earlier_tests(self, parts: Sequence[Part]) -> list[Literal]:
        stop = next((at for at, test in enumerate(self._tests) if test in parts), len(self._tests))
        return [test for test in self._tests[:stop] if _is_crisp_test(test.atom)]


def _is_test(operand: Atom | Comparison) -> bool:
    return isinstance(call := as_expression(operand), Call) and call.name in TRUTH_VALUED


def _is_crisp_test(operand: Atom | Comparison) -> bool:
    return _is_test(operand) and getattr(as_expression(operand), "name", "") != "Similarity"


def _listed(atom: Atom) -> Atom:
    """True wherever the atom is listed, as a target or with any value."""
    arguments = (
        argument if isinstance(argument, Constant) or type(argument) is Variable else Wildcard()
        for argument in with_sums(atom, ()).arguments
    )
    reading = atom.reading if atom.wide else "listed"
    return replace(atom, arguments=tuple(arguments), reading=reading)
