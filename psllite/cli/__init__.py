"""The ``psllite`` command."""

from psllite.cli.group import main

__all__ = ["main"]
