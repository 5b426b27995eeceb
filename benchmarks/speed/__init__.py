"""How long every command and call takes, beside its target or its peer."""
