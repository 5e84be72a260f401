"""What one rule must satisfy, whatever the data, and which of its variables look like typos."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from psllite._util.diagnostics import warn
from psllite._util.spelling import did_you_mean, nearest
from psllite.errors import RuleError
from psllite.language.bindings import check_bound, unbound
from psllite.language.expressions import Wildcard, is_plain, variables_in, walk
from psllite.language.helpers import Helper, plain
from psllite.language.products import summed as summed_in
from psllite.language.rules import ArithmeticRule, Definition, LogicalRule, Rule
from psllite.language.terms import (
    Atom,
    Comparison,
    Constant,
    SumVariable,
    Variable,
    cardinalities,
    coefficient_atoms,
    literals,
)

_COMPARED_NAMES = 30  # likeness costs the square of this


def _variables(operands: Iterable[Atom | Comparison]) -> Iterator[Variable | SumVariable]:
    for operand in operands:
        yield from (term for term in operand.arguments if not isinstance(term, Constant))


def check_rule(rule: Rule) -> None:
    if isinstance(rule, Definition):
        return _check_definition(rule)
    rule = plain(rule)
    for atom in rule.atoms():
        if isinstance(atom, Helper):
            check_bound(atom.definition.parts, ())
    for variable in _variables(rule.factors):
        if any(variable.name in summed_in(atom) for atom in rule.atoms()):
            message = f"a ground rule has one weight, so it cannot depend on {variable.name}"
            raise RuleError(f"{message}, which is summed over", variable.location)
    bound = _check_arithmetic(rule) if isinstance(rule, ArithmeticRule) else _check_logical(rule)
    for index, name in enumerate(rule.per):
        if name not in bound:
            message = f"a weight for each {name} needs {name} as an ordinary variable of the rule"
            raise RuleError(message + did_you_mean(name, bound), rule.location)
        if name in rule.per[:index]:
            raise RuleError(f"{name} is in [...] twice", rule.location)
    return None


def _check_definition(definition: Definition) -> None:
    head = definition.head
    if head.columns:
        raise RuleError("a derived predicate has plain arguments, with no names", head.location)
    for argument in head.arguments:
        if isinstance(argument, Wildcard):
            raise RuleError("_ cannot be in a head: leave the argument out", argument.location)
    if definition.entries is not None:
        if len(variables_in([head])) != len(head.arguments) or not is_plain(head):
            message = "the head of a table has a different variable for each argument"
            raise RuleError(message, head.location)
        return
    if definition.numeric:
        for name, variable in variables_in(definition.parts).items():
            if name not in variables_in([head]):
                raise RuleError(
                    f"{name} is not in the head, so {head} could have several values; put it in "
                    "an aggregate, such as @Max[... : ...]",
                    variable.location,
                )
    check_bound(definition.parts, [head])


def _check_logical(rule: Rule) -> set[str]:
    assert isinstance(rule, LogicalRule)
    if not any(isinstance(literal.atom, Atom) for literal in rule.body + rule.head):
        raise RuleError("a rule needs at least one atom", rule.location)
    bound = {v.name for v in _variables(atom for atom in rule.drivers if isinstance(atom, Atom))}
    for variable in _variables(rule.operands()):
        if isinstance(variable, SumVariable):
            message = f"{variable} is a sum, which needs a rule with <=, >= or ="
            raise RuleError(message, variable.location)
        if variable.name not in bound:
            is_alone = not rule.body and len(rule.head) == 1
            advice = f"; to push an atom up, write {rule.head[0].atom} = 1" if is_alone else ""
            place = "in an atom that is plain in the body or negated in the head"
            raise unbound(variable, bound, place, advice)
    return bound


def _check_arithmetic(rule: ArithmeticRule) -> set[str]:
    terms = rule.left + rule.right
    atoms = [term.atom for term in terms if isinstance(term.atom, Atom)]
    if not atoms:
        raise RuleError("a rule needs at least one atom", rule.location)
    summed = {v.name for v in _variables(atoms) if isinstance(v, SumVariable)}
    seen = set()
    for variable in _variables(atoms):
        if variable.name in summed and variable.name in seen:
            message = f"{variable.name} is summed over, so it may occur only once among the atoms"
            raise RuleError(message, variable.location)
        seen.add(variable.name)
    for term in terms:
        summed_here = summed_in(term.atom) if isinstance(term.atom, Atom) else set()
        for variable in _variables(coefficient_atoms(term.coefficient)):
            if variable.name in summed and variable.name not in summed_here:
                message = f"{variable.name} is summed over in another term, and means nothing here"
                raise RuleError(message, variable.location)
            seen.add(variable.name)
    bound = (seen | {variable.name for variable in _variables(rule.factors)}) - summed
    for variable in _variables(t.atom for t in terms if isinstance(t.atom, Comparison)):
        name = variable.name
        if name in summed:
            message = f"{name} is summed over: compare it in a filter, {{{name}: ...}}"
            raise RuleError(message, variable.location)
        if name not in bound:
            raise unbound(variable, bound, "in an atom")
    for term in terms:
        for count in cardinalities(term.coefficient):
            if count.variable not in summed:
                message = f"|{count.variable}| needs +{count.variable} in an atom"
                raise RuleError(message + did_you_mean(count.variable, summed), count.location)
    for clause in rule.filters:
        name = clause.variable
        if name not in summed:
            message = f"a filter on {name} needs +{name} in an atom"
            raise RuleError(message + did_you_mean(name, summed), clause.location)
        for variable in _variables(literal.atom for literal in literals(clause.condition)):
            if isinstance(variable, SumVariable):
                raise RuleError(f"in a filter, write {variable.name} with no +", variable.location)
            if variable.name != name and variable.name not in bound:
                raise RuleError(
                    f"a filter on {name} may use only {name}, constants and the rule's ordinary "
                    f"variables, not {variable.name}",
                    variable.location,
                )
    return bound


def warn_of_singletons(rules: Sequence[Rule]) -> None:
    counts = [Counter([*_names(rule), *rule.per]) for rule in rules]
    lower_case_style = any(
        name[0].islower() and uses > 1 for count in counts for name, uses in count.items()
    )
    for rule, count in zip(rules, counts, strict=True):
        _warn_of_singleton(rule, count, lower_case_style)


def _names(rule: Rule) -> list[str]:
    if isinstance(rule, Definition):
        # The variables of a table's head stand for its columns.
        parts = (rule.head, *rule.parts) if rule.entries is None else ()
    else:
        parts = rule.parts
    return [
        part.name for part in walk(parts) if type(part) is Variable or type(part) is SumVariable
    ]


def _warn_of_singleton(rule: Rule, count: Counter[str], lower_case_style: bool) -> None:
    """One warning a rule: a misspelling usually leaves two variables alone."""
    atoms = [atom for atom in rule.atoms() if any(_variables([atom]))]
    lone = [v for v in _variables(atoms) if isinstance(v, Variable) and count[v.name] == 1]
    for variable in sorted(lone, key=lambda variable: -len(variable.name))[:_COMPARED_NAMES]:
        name = variable.name
        once = f"variable {name} is used once, so it matches anything"
        twin = _twin(name, list(count)[:_COMPARED_NAMES]) if len(atoms) > 1 else None
        if twin:
            return warn("singleton-variable", f"{once}; did you mean {twin}?", variable.location)
        if name[0].islower() and len(name) > 1 and not lower_case_style:
            return warn(
                "unquoted-constant", f"{once}; for a constant, write '{name}'", variable.location
            )
    if not rule.is_plain:
        return None
    summed = {v.name for v in _variables(atoms) if isinstance(v, SumVariable)}
    joinable = [atom for atom in atoms if not {v.name for v in _variables([atom])} & summed]
    for atom in joinable if len(joinable) > 1 else ():
        if all(count[variable.name] == 1 for variable in _variables([atom])):
            message = f"{atom} shares no variable with the rest of the rule"
            return warn("cross-product", f"{message}, so every pair is grounded", atom.location)
    return None


def _twin(name: str, names: Iterable[str]) -> str | None:
    """A name that differs in case, by a doubled letter, or by a letter of a longer word."""

    def stem(text: str) -> str:
        return text.rstrip("0123456789_").lower()

    for other in names:
        if other == name or max(len(other), len(name)) > 40:
            continue
        if other.lower() == name.lower():
            return other
        short, long = sorted((name.lower(), other.lower()), key=len)
        if long == short + short[-1] and short[-1].isalpha():
            return other
        # User1 and User2, or UserA and UserB, are told apart on purpose.
        on_purpose = stem(name) == stem(other) or name[:-1] == other[:-1]
        if len(short) > 3 and not on_purpose and nearest(name, [other], cutoff=0.75):
            return other
    return None
