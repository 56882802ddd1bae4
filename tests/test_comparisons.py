import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score, specificity_score
from scipy import stats
from sklearn import metrics

from imbalmed_core.evaluation import comparison
from imbalmed_core.evaluation.classification import classification_scores, utility_grade


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_agree_with_scikit_learn_and_imbalanced_learn(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=300)
    chances = rng.dirichlet(np.ones(classes), 300) + 0.4 * np.eye(classes)[y]
    chances /= chances.sum(axis=1, keepdims=True)
    called, mean = chances.argmax(axis=1), {"average": "binary" if classes == 2 else "macro"}
    expected = {
        "auc": metrics.roc_auc_score(
            y, chances[:, 1] if classes == 2 else chances, multi_class="ovr"
        ),
        "gmean": geometric_mean_score(y, called),
        "accuracy": metrics.accuracy_score(y, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
        "mcc": metrics.matthews_corrcoef(y, called),
        "sensitivity": metrics.recall_score(y, called, **mean),
        "specificity": specificity_score(y, called, **mean),
        "precision": metrics.precision_score(y, called, **mean),
        "f1": metrics.f1_score(y, called, **mean),
    }
    if classes == 2:
        expected["cui_positive"] = expected["precision"] * expected["sensitivity"]
        expected["cui_negative"] = (
            metrics.precision_score(1 - y, 1 - called) * expected["specificity"]
        )
    found = classification_scores(y, chances)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_the_papers_figures():
    assert comparison.critical_difference(11, 6, 0.10) == pytest.approx(5.70, abs=0.005)
    assert comparison.critical_difference(11, 6, 0.05) == pytest.approx(6.16, abs=0.005)
    assert comparison.friedman_p(48.525, 11) == pytest.approx(4.976e-07, rel=1e-3)
    assert [utility_grade(each) for each in (0.81, 0.64, 0.5, 0.48)] == [
        "excellent",
        "good",
        "satisfactory",
        "poor",
    ]


def test_the_tests_agree_with_scipy():
    scores = np.random.default_rng(0).normal(np.arange(5) / 3, size=(10, 5))
    assert comparison.friedman_statistic(scores) == pytest.approx(
        stats.friedmanchisquare(*scores.T).statistic
    )
    test, plain = (
        comparison.paired(scores[:, 4], scores[:, 0], 10),
        stats.ttest_rel(scores[:, 4], scores[:, 0]),
    )
    assert test.p == pytest.approx(plain.pvalue)
    assert test.corrected_p == pytest.approx(
        2 * stats.t.sf(plain.statistic / np.sqrt(1 + 10 / 9), 9)
    )
    assert (test.wins, test.ties) == (np.mean(scores[:, 4] > scores[:, 0]), 0)
