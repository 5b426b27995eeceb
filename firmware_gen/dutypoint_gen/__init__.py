"""Turns a model into ONNX, a C library or a firmware image."""
