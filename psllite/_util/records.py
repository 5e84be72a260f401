"""Dataclasses that are quick to define and to make, for the types that every run passes around."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(kind: type[_T]) -> type[_T]:
    """Compared by identity. It is mypy that forbids changing one.

    A frozen dataclass takes four times as long to define, and twice as long to make.
    """
    return dataclass(eq=False, repr=False)(kind)
