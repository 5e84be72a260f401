"""The interfaces of other PSL systems, over psllite."""
