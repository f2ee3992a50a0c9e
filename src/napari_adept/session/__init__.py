"""An open sample, with its jobs, its history and what is on view. There is no Qt here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
