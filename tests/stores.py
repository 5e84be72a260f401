"""A store in one line."""

from psllite import Store


def store_of(observed=None, targets=None, truth=None):
    store = Store()
    for load, tables in ((store.observe, observed), (store.target, targets), (store.truth, truth)):
        for name, rows in (tables or {}).items():
            load(name, [row if isinstance(row, tuple) else (row,) for row in rows])
    return store
