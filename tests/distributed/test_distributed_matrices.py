"""Matrices over MPI ranks. The cases are in matrix_cases.py."""

import pytest
from harness import run_cases


def test_three_uneven_ranks():
    run_cases("matrix_cases.py", 3)


@pytest.mark.thorough
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_other_numbers_of_ranks(ranks):
    run_cases("matrix_cases.py", ranks, thorough=True)
