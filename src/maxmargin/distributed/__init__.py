"""Layer 5: training on rows that lie on the workers of a Dask cluster."""
