"""The engines adapt when a driver allows a kernel smaller work-groups than the device's."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.base.kernel_spec import KernelSpec
from pyocl._runtime.stream import stream_for


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    if stream_for(None).traits.group_size <= 64:
        pytest.skip("the device's work-groups are small already")
    on = KernelSpec.on

    def limited(self, stream, group_size=0, *args, **constants):
        return on(self, stream, group_size or 64, *args, **constants)

    monkeypatch.setattr(KernelSpec, "on", limited)


@pytest.mark.parametrize("length", [700, 4500])
def test_sorts_scans_and_selections(length):
    host = np.random.default_rng(0).integers(-999, 999, length, "int16")
    x, order = cl.asarray(host), np.argsort(host, stable=True)
    assert_agrees(xp.argsort(x), order)
    assert_agrees(x[cl.asarray(order)], host[order])
    assert_agrees(xp.cumsum(x), np.cumsum(host))
    assert_agrees(xp.flatnonzero(cl.asarray(host > 0)), np.flatnonzero(host > 0))
