"""The C monitor, its Python binding, the model file and the field service."""
