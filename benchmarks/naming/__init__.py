"""What the benchmarks of fault naming share: the valve's protocol, the rivals and the scoring."""
