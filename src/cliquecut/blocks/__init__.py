"""All that knows of Dask and Zarr: models of Dask arrays, and solving them block by block. Private."""
