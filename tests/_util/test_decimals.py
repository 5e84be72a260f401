import numpy as np

from psllite._util import decimals


def test_the_pieces_join_to_what_python_prints():
    random = np.random.default_rng(0)
    values = np.concatenate(
        [
            random.random(5000) * 10.0 ** random.integers(-7, 1, 5000),
            *(random.random(300).round(digits) for digits in range(1, 12)),
            [0.0, 1.0, np.nan, 0.1, 0.001, 1e-4, 0.0999999999996, 0.9999999996, 0.1234567895],
        ]
    )
    printed = ["".join(pieces) for pieces in zip(*decimals.lines(values), strict=True)]
    assert printed == [f"{value:.9g}\n" for value in values.tolist()]
