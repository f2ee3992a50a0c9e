"""SAE-Impute: a dropout test, subspace regression, and an autoencoder guided by its predictions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
