"""Naming faults: teaching them, deriving them from a pump's roles, and telling them apart."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
