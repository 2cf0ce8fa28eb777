"""The public API, declared in `__init__.pyi`. Imports are lazy, so that the CLI starts quickly."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
