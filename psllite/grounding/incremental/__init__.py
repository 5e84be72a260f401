"""Grounding again after an edit."""
