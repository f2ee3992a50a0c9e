from .pipeline import run_sae_impute as run_sae_impute
