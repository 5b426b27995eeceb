"""Measurements behind docs/figures/. `python -m benchmarks` runs them all."""
