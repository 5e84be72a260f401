"""Ground rules as the plain dicts that pslpython gives."""

from collections.abc import Sequence
from typing import Any

from psllite.grounding import Potentials
from psllite.language import ArithmeticRule


def atom_entry(
    predicate: str, arguments: Sequence[str], value: float, observed: bool
) -> dict[str, Any]:
    return {
        "predicate": predicate.upper(),
        "arguments": list(arguments),
        "value": value,
        "observed": observed,
    }


def ground_program(potentials: Potentials, places: Sequence[int]) -> dict[str, Any]:
    """Every listed atom, and every ground rule. ``places`` gives each rule's ``ruleIndex``."""
    atoms: dict[str, dict[str, Any]] = {}
    numbers: dict[tuple[str, ...], int] = {}

    def number(predicate: str, arguments: Sequence[str], value: float, observed: bool) -> int:
        found = numbers.setdefault((predicate.upper(), *arguments), len(numbers))
        if found == len(atoms):
            atoms[str(found)] = atom_entry(predicate, arguments, value, observed)
        return found

    store = potentials.store
    for name, relation in store.relations.items():
        for partition in ("observed", "target"):
            table = relation.atoms(partition)
            texts = store.constants.texts(table.ids.T).tolist()
            for arguments, value in zip(texts, table.values.tolist(), strict=True):
                number(name, arguments, value, partition == "observed")

    entries = []
    for ground in potentials.ground_rules(range(len(potentials))):
        rule = potentials.program.rules[ground.rule]
        relation_sign = rule.relation if isinstance(rule, ArithmeticRule) else "|"
        # Rows say Σ ≤ 0, so one that was written with ≥ is turned back, as is a clause.
        sign = -1.0 if relation_sign in (">=", "|") else 1.0
        halves = relation_sign == "=" and ground.weight is not None
        ids = [number(a.predicate, a.arguments, a.value or 0.0, True) for a in ground.atoms]
        entries += [
            {
                "ruleIndex": places[ground.rule],
                "operator": operator,
                "weight": -1.0 if ground.weight is None else ground.weight,
                "constant": 0.0 if operator == "|" else 0.0 - sign * ground.constant,
                "coefficients": [sign * coefficient for coefficient in ground.coefficients],
                "atoms": list(ids),
            }
            for operator in ((">=", "<=") if halves else (relation_sign,))
        ]
    return {"atoms": atoms, "groundRules": entries}
