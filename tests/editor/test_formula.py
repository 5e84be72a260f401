import re

import pytest

from psllite.editor.hover import formulas
from psllite.language import parse_rule


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("1: !A(X)", "d = max(0, A(X)); cost = 1.0 * d"),
        ("A(X) & !B(X) -> C(X) .", "d = max(0, A(X) - B(X) - C(X)); hard: d must be 0"),
        ("1 * W(X): A(X)", "d = max(0, 1 - A(X)); cost = 1.0 * W(X) * d"),
        (
            "1 [X]: A(X, Y) -> X == Y ^2",
            "d = max(0, A(X, Y)); where !(X == Y); cost = weight[X] * d^2",
        ),
        (
            "1: 2 A(+X) >= B(Y) {X: C(X, Y)}",
            "d = max(0, B(Y) - 2 * A(+X)); where {X: C(X, Y)}; cost",
        ),
        ("S(X) * A(+X) = 3 .", "d = |S(X) * A(+X) - 3|; hard"),
    ],
)
def test_worked_examples(rule, expected):
    assert re.match(re.escape(expected), "; ".join(formulas(parse_rule(rule))))
