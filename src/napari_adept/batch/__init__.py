"""Many inputs, each clustered on its own, on this machine or on a Dask cluster."""
