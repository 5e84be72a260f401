"""Which relations of a store are a learner's, and whether anyone else has written to them."""

from collections.abc import Iterable

from psllite.errors import DataError
from psllite.store import Store


class Ledger:
    """Hold the store's lock from a call of `is_edited` until the learner's next write."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._seen: dict[str, int] = {}  # the revision of each watched relation

    @property
    def names(self) -> list[str]:
        return list(self._seen)

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to take over a relation of the caller's."""
        for name in names:
            if name in self.store and name not in self._seen:
                raise DataError(f"the store has a relation {name}, a name that learners use")

    def watch(self, names: Iterable[str]) -> None:
        """Take these relations as the learner's, and what they now hold as known to it."""
        self._seen.update({name: self.store.revision(name) for name in names})

    def is_edited(self, *names: str) -> bool:
        """Whether one of these, or else any watched relation, has changed since `watch`."""
        return any(self.store.revision(name) != self._seen[name] for name in names or self._seen)
