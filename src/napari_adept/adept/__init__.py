"""ADEPT: tissue domains from a graph attention autoencoder, DEG rounds and imputation."""
