"""What `xp.linalg` holds, and how it is reached."""

import inspect

import numpy as np
import pytest

from pyocl.array import linalg

FROM_SCIPY = {"cho_factor", "cho_solve", "lu_factor", "lu_solve", "solve_triangular"}


def test_it_has_numpys_names():
    assert set(linalg.__all__) == {*np.linalg.__all__, *FROM_SCIPY}


@pytest.mark.parametrize("name", sorted({*np.linalg.__all__} - {"LinAlgError"}))
def test_a_function_takes_numpys_arguments(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (linalg, np.linalg))
    for place, each in enumerate(theirs.values()):
        if each.kind is not each.POSITIONAL_ONLY:
            assert ours[each.name].kind is not each.POSITIONAL_ONLY
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            assert [*ours][place] == each.name
        if isinstance(each.default, int | str | None):
            assert ours[each.name].default == each.default


@pytest.mark.parametrize("first_use", ["xp.linalg", "import pyocl.array.linalg"])
def test_it_loads_on_first_use(first_use, run_python):
    run_python(f"""
        import sys
        import pyocl.array as xp
        assert "linalg" in dir(xp) and "pyocl.array.linalg" not in sys.modules
        {first_use}
        assert xp.linalg is sys.modules["pyocl.array.linalg"] and "scipy" not in sys.modules
    """)
