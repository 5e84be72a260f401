"""Text to rule objects: tokens, the grammar, and lowering of its trees."""
