"""Moving a model's risks to the level and spread that a site observes. The ranking stays."""

import datetime
from dataclasses import replace

import numpy as np
import scipy

from imbalmed_core.cohort.cohort import HORIZONS, Cohort
from imbalmed_core.errors import InputError
from imbalmed_core.evaluation.follow_up import FollowUp
from imbalmed_core.evaluation.splits import person_folds
from imbalmed_core.risk import description, facts
from imbalmed_core.risk.ensemble import Ensemble
from imbalmed_core.risk.links import RiskLink
from imbalmed_core.risk.model import RiskModel
from imbalmed_core.risk.predictor import Predictor
from imbalmed_core.risk.tasks import Tasks, people_with_event
from imbalmed_core.risk.validation import Site

FEWEST_EVENTS = 20
# Prior SDs of the change in level, in its trend over the years, and in the log slope.
_FREEDOM, _GROUP_FREEDOM = (2.0, 0.15, 0.25), 0.4


def recalibrated(model: RiskModel, site: Site) -> RiskModel:
    """Its facts are those of the site, cross-validated over the recalibration."""
    trained, horizons = model.trained, list(site.risks)
    cohort = replace(site.cohort, variables=model.variables)
    tasks = Tasks(HORIZONS[: trained.ensemble.risks[0].years], (), ())
    if (events := people_with_event(cohort, horizons[-1])) < FEWEST_EVENTS:
        raise InputError(
            f"{cohort.source} has {events} people with dementia by {horizons[-1]} months, and a "
            f"recalibration needs {FEWEST_EVENTS}. Add people or follow-up."
        )
    folds = person_folds(
        cohort.people, cohort.visits["event"].to_numpy(), facts.FOLDS, np.random.default_rng(0)
    )
    risks = np.empty(
        (len(cohort), len(facts.modality_sets(cohort.modalities)), len(tasks.horizons))
    )
    for fold in range(facts.FOLDS):
        ensemble = _adjusted(trained.ensemble, cohort.take(folds != fold), horizons)
        risks[folds == fold] = facts.risks_by_modalities(
            ensemble, cohort.take(folds == fold), tasks
        )
    diagnoses = cohort.visits["diagnosis"]
    if diagnoses.isin(trained.contexts).all():
        tasks = replace(
            tasks, contexts=tuple(each for each in trained.contexts if (diagnoses == each).any())
        )
    own = facts.summarise(cohort, tasks, risks, np.empty((len(cohort), 0)), 0)
    origin = trained.origin or f"model {model.id}, {description.about(model).get('Trained on', '')}"
    return model.revised(
        title=f"{trained.title.split(', recalibrated')[0]}, recalibrated to {cohort.source}",
        trained_on=datetime.date.today().isoformat(),
        origin=origin,
        simulated=trained.simulated or cohort.visits["simulated"].any(),
        ensemble=_adjusted(trained.ensemble, cohort, horizons),
        facts=own.model_copy(update={"diagnosis": model.facts.diagnosis if model.facts else {}}),
    )


def _adjusted(ensemble: Ensemble, cohort: Cohort, horizons: list[int]) -> Ensemble:
    return ensemble.model_copy(
        update={"risks": [_refitted(each, ensemble, cohort, horizons) for each in ensemble.risks]}
    )


def _changed(link: RiskLink, change: np.ndarray, own: float) -> RiskLink:
    time = np.arange(len(link.levels)) - (len(link.levels) - 1) / 2
    levels = link.levels + change[0] + change[1] * time + own
    return link.model_copy(update={"levels": levels, "slopes": link.slopes * np.exp(change[2])})


def _refitted(
    predictor: Predictor, ensemble: Ensemble, cohort: Cohort, horizons: list[int]
) -> Predictor:
    z, follow_up = (
        predictor.encoder.encode(ensemble.usable_values(cohort)),
        FollowUp.of(cohort.visits),
    )
    statuses, years = (
        [follow_up.status(each) for each in horizons],
        [*map(HORIZONS.index, horizons)],
    )
    cases, controls = (
        np.transpose([each.cases for each in statuses]),
        np.transpose([each.controls for each in statuses]),
    )
    members = [
        (cohort.visits["diagnosis"] == name).to_numpy() | (name == "") for name in predictor.groups
    ]
    groups = list(predictor.groups.values())
    beliefs = [
        g.population.belief(z[rows], predictor.weights)
        for g, rows in zip(groups, members, strict=True)
    ]
    freedom = np.array([*_FREEDOM, *[_GROUP_FREEDOM] * len(groups)])
    events = people_with_event(cohort, horizons[-1])
    # The horizons, and one person's rows, share their events; each event is to count once.
    weight = events / cases.sum()

    def loss(change: np.ndarray) -> float:
        total = np.sum((change / freedom) ** 2) / 2
        for group, rows, belief, own in zip(groups, members, beliefs, change[3:], strict=True):
            risk = _changed(group.link, change, own)(belief)[:, years].clip(1e-9, 1 - 1e-9)
            total -= weight * np.sum(cases[rows] * np.log(risk) + controls[rows] * np.log1p(-risk))
        return float(total)

    change = scipy.optimize.minimize(loss, np.zeros(len(freedom)), method="L-BFGS-B").x
    changed = {
        name: group.model_copy(update={"link": _changed(group.link, change, own)})
        for (name, group), own in zip(predictor.groups.items(), change[3:], strict=True)
    }
    uncertainty = predictor.uncertainty.copy()
    uncertainty[: predictor.years, : predictor.years] += 1 / events
    return predictor.model_copy(update={"groups": changed, "uncertainty": uncertainty})
