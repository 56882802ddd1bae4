import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.nonparametric import cumulative_incidence_competing_risks
from sksurv.util import Surv

from imbalmed_core.evaluation import metrics
from imbalmed_core.evaluation.follow_up import FollowUp, Status
from imbalmed_core.evaluation.splits import person_folds


def sample(death_scale):
    rng = np.random.default_rng(0)
    score = rng.normal(size=800)
    scales = [np.full(800, 80), 60 * np.exp(-score), np.full(800, death_scale)]
    ends = rng.exponential(scales)
    return FollowUp(ends.min(0), ends.min(0), ends.argmin(0)), 1 / (1 + np.exp(-score.round(1)))


@pytest.mark.parametrize("horizon", [12, 48])
def test_auc_and_brier_score_agree_with_scikit_survival(horizon):
    follow_up, risk = sample(death_scale=1e12)
    y, status = Surv.from_arrays(follow_up.event == 1, follow_up.months), follow_up.status(horizon)
    y["time"][y["time"] > 100], y["event"][y["time"] >= 100] = 100, False
    assert_allclose(metrics.auc(status, risk), cumulative_dynamic_auc(y, y, risk, horizon)[0])
    assert_allclose(metrics.brier(status, risk), brier_score(y, y, 1 - risk, horizon)[1])


def test_observed_risk_is_the_aalen_johansen_estimate():
    follow_up, _ = sample(death_scale=70)
    times, incidence = cumulative_incidence_competing_risks(follow_up.event, follow_up.months)
    assert_allclose(metrics.observed_risk(follow_up.status(36)), incidence[1, times <= 36][-1])


def test_true_probabilities_have_slope_one_and_overconfident_ones_less():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=20_000)
    cases = 1.0 * (rng.logistic(size=20_000) < log_odds)
    status = Status(cases, 1 - cases)
    assert metrics.auc(status, log_odds) == pytest.approx(roc_auc_score(cases, log_odds))
    for exaggeration in (1, 2):
        slope = metrics.calibration_slope(status, 1 / (1 + np.exp(-exaggeration * log_odds)))
        assert slope == pytest.approx(1 / exaggeration, rel=0.05)


def test_onset_is_spread_censoring_is_partial_and_death_competes():
    follow_up = FollowUp(np.array([30.0, 18, 20]), np.array([6.0, 18, 20]), np.array([1, 0, 2]))
    onsets, deaths = follow_up.periods(3)
    assert_allclose(onsets.events, [[0.25, 0.5, 0.25], [0, 0, 0], [0, 0, 0]])
    assert_allclose(onsets.at_risk, [[1, 0.75, 0.25], [1, 0.5, 0], [1, 1, 0]])
    assert_allclose(deaths.events[2], [0, 1, 0])


def test_folds_keep_a_person_together_and_share_out_the_events():
    people = np.repeat(np.arange(100), 3)
    folds = person_folds(people, people < 10, 5, np.random.default_rng(0))
    assert (folds.reshape(100, 3) == folds[::3, None]).all()
    assert list(np.bincount(folds[people < 10])) == [6] * 5
