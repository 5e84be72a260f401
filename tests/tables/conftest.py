import warnings

import pytest

from psllite.errors import PSLWarning


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", PSLWarning)
        yield
