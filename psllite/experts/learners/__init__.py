"""The ways to learn w(e, d): hedge, PSL rules and the baselines."""
