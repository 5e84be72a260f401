"""Test a model of your own on many small stores, with Hypothesis (the extra ``testing``)."""

from psllite._util.extras import import_extra

import_extra("hypothesis", "testing", "psllite.testing")

from psllite.testing.checks import (  # noqa: E402
    check_feasible,
    check_holds,
    check_monotone,
    check_renaming,
)
from psllite.testing.code import as_code  # noqa: E402
from psllite.testing.strategies import stores  # noqa: E402

__all__ = ["as_code", "check_feasible", "check_holds", "check_monotone", "check_renaming", "stores"]
