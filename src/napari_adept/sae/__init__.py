"""SAE-Impute: a dropout test, subspace regression, and an autoencoder guided by its predictions."""
