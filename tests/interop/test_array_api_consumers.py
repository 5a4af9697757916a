"""SciPy and scikit-learn on device arrays. They read SCIPY_ARRAY_API as they are imported."""

import numpy as np
import pytest
import scipy.signal

import pyocl.array as xp

START = """
import numpy as np
import pyocl.array as xp

host = np.random.default_rng(0).random((40, 3), "float32")

def check(*calls):
    for call in calls:
        found = call(xp.asarray(host))
        assert isinstance(found, xp.Array), type(found)
        np.testing.assert_allclose(found.get(), call(host), 1e-3, 1e-4)
"""


def test_only_a_function_known_to_read_gets_a_writable_copy():
    pytest.importorskip("scipy", "1.17", reason="older ones do not convert the filter")
    host, sos = np.arange(19, dtype="float32"), scipy.signal.butter(2, 0.2, output="sos")
    sos = sos.astype("float32")
    for apply in (scipy.signal.sosfilt, scipy.signal.sosfiltfilt):
        np.testing.assert_array_equal(apply(xp.asarray(sos), host), apply(sos, host))
    with pytest.raises(ValueError, match="read-only"):
        scipy.signal.detrend(xp.asarray(host), overwrite_data=True)


@pytest.mark.thorough
def test_scipy(run_python):
    calls = """
from scipy import cluster, fft, ndimage, signal, stats

sos = signal.butter(2, 0.2, output="sos").astype("float32")
check(
    stats.zscore,
    fft.rfft,
    cluster.vq.whiten,
    lambda x: ndimage.gaussian_filter(x, 1),
    lambda x: signal.sosfilt(x.__array_namespace__().asarray(sos), x),
)
print("agreed")
"""
    assert "agreed" in run_python(START + calls, SCIPY_ARRAY_API=1)


@pytest.mark.thorough
def test_scikit_learn(run_python):
    pytest.importorskip("sklearn")
    calls = """
import sklearn
from sklearn import linear_model, preprocessing

sklearn.set_config(array_api_dispatch=True)
check(
    preprocessing.MinMaxScaler().fit_transform,
    lambda x: linear_model.Ridge(solver="svd").fit(x[:, 1:], x[:, 0]).predict(x[:, 1:]),
)
print("agreed")
"""
    assert "agreed" in run_python(START + calls, SCIPY_ARRAY_API=1)
