"""Logs as people save them, turned into evenly paced samples; and tables written back.

The names are listed in `__init__.pyi` and imported on first use, so that `ReadOptions` is light.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
