"""A parse tree to a rule. What the grammar let through and PSL does not is refused here."""
