"""scikit-learn's own checks of its estimator protocol."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians


def expected_failures(estimator):
    reason = "a random start differs between weighted and repeated rows, as in KMeans"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [SNN(), SNN(10, 3), SNN(resolution=0.8), SampledSNN(), StreamingKMeans(), StreamingKMedians()],
    expected_failed_checks=expected_failures,
)
def test_estimator(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips itself
    check(estimator)
