"""Where each spot is drawn and in what colour, for the viewer and for figures alike."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
