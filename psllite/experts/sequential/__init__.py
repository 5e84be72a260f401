"""Asking one expert at a time: how sure the answers make us, and who is worth the price next."""
