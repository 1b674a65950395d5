"""Other machines, as Dask workers. Only this package imports Dask."""
