"""The layouts of a sparse matrix in memory, with their kernels."""
