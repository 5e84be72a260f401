"""The former home of `Token`."""

from psllite.language.nodes import Token

__all__ = ["Token"]
