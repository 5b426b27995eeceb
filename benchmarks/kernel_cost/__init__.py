"""Building the kernels and their peers for a core, and costing them on its emulator."""
