"""Cutting a file in NumPy gives what the csv module does."""

import warnings
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from psllite import PSLError, Store
from psllite.tables import text

CELLS = st.sampled_from(["ann", "bob", "0.5", "7", "", "", " ", '""', '"a, b"'])


def loaded(path, is_wide):
    store = Store()
    try:
        with warnings.catch_warnings(action="ignore"):
            (store.table if is_wide else store.observe)("Seen", path)
    except PSLError as error:
        return error.location
    return list(store.rows("Seen"))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=6), st.sampled_from(",\t"), st.booleans()
)
def test_rows_that_end_in_empty_cells(tmp_path_factory, rows, separator, is_wide):
    path = tmp_path_factory.mktemp("gaps") / "seen.csv"
    lines = [("id", "name", "score"), *((f"r{at}", *row) for at, row in enumerate(rows))]
    path.write_text("".join(separator.join(line) + "\n" for line in lines))
    quick = loaded(path, is_wide)
    with patch.object(text.fields, "split", return_value=[]):
        assert loaded(path, is_wide) == quick
