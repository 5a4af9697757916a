"""A few eigenpairs of a Hermitian problem. A block of vectors is an array with one in each row."""
