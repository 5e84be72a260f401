"""Measures psllite beside LINQS PSL. Run `python -m benchmarks --help` in a clone."""
