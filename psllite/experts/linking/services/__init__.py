"""Linkers behind web services."""
