"""Relations in memory; filling them from tables, and saving them.

Only `Store` and `read_folder` are public.
"""

from psllite.store.atoms import Atoms, Partition
from psllite.store.coded import add_coded
from psllite.store.constants import ArgumentType
from psllite.store.folder import read_folder
from psllite.store.relation import Relation
from psllite.store.store import Store
from psllite.tables.cells import constant_text

__all__ = [
    "ArgumentType",
    "Atoms",
    "Partition",
    "Relation",
    "Store",
    "add_coded",
    "constant_text",
    "read_folder",
]
