"""HDF5 files: safe access, and the layouts of vectors and trials."""
