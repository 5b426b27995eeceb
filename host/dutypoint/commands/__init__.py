"""One module for each command. Each imports its numerics late, so that --help is quick."""
