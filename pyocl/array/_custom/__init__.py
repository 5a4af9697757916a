"""Operations that users define, in C or by fusing a Python function."""
