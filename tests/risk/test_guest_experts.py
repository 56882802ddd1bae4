import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from imbalmed_core import InputError, RiskModel
from imbalmed_core.explain.assessment import assess_visits
from imbalmed_core.files import File
from tests.helpers import knowing_only, read

SPEC = '[outcome]\nmonths = "t"\nevent = "e"\n[modalities]\nscan = ["a", "b", "c"]\nblood = ["d"]\n'


def ring(people, seed):
    """The hazard is high where a and b are alike in sign, which no straight line can see."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(people, 4)).round(3), columns=list("abcd"))
    onset = rng.exponential(
        150 * np.exp(-1.3 * np.sign(table["a"] * table["b"]) - 0.4 * table["d"])
    )
    return read(table.assign(t=onset.clip(0.1, 60), e=(onset < 60) * 1), SPEC)


@pytest.mark.parametrize("learner", ["XGB", "RVFL"])
def test_a_studys_winner_becomes_an_expert_that_is_saved_and_explained(learner):
    trained = RiskModel(cross_validate=False, experts={"scan": learner}).fit(ring(900, 0))
    model, new = RiskModel.load(File("m", trained.to_bytes())), ring(3000, 1)
    risks, is_case = model.predict(new)["risk_48"], new.visits["months"] < 48
    assert roc_auc_score(is_case, risks) > 0.78
    assert risks.mean() == pytest.approx(is_case.mean(), 0.1)
    assert model.predict(knowing_only(new, "acd"))["risk_48"].mean() == pytest.approx(
        is_case.mean(), 0.12
    )
    for each in assess_visits(model, new.take([0, 1, 2])):
        shares = sum(modality.share(48) for modality in each.modalities)
        assert_allclose(each.risks[48].base + shares, each.risks[48].value)


def test_an_unknown_learner_or_modality_is_named():
    with pytest.raises(InputError, match="no learner 'oracle'"):
        RiskModel(experts={"scan": "oracle"}).fit(ring(300, 0))
    with pytest.raises(InputError, match="no modality 'liver'"):
        RiskModel(experts={"liver": "XGB"}).fit(ring(300, 0))
