"""From healthy samples to a model. Nothing here prints or touches a file."""
