"""Cheap, noisy tags."""
