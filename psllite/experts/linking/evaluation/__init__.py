"""Scores of methods and single linkers on held-out documents."""
