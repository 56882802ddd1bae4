"""All the predictors that one cohort supports."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.risk.arrays import Part
from imbalmed_core.risk.encoding import Input
from imbalmed_core.risk.fitting import fit_predictor
from imbalmed_core.risk.predictor import Predictor
from imbalmed_core.risk.tasks import Tasks


class Ensemble(Part):
    # One knows the baseline diagnosis, where the cohort has them; the last serves without it.
    risks: list[Predictor]
    # Each gives the chance of being beyond one diagnosis, for those who are at least at it.
    stages: list[Predictor]

    @classmethod
    def fit(
        cls, cohort: Cohort, tasks: Tasks, rng: np.random.Generator, *, for_undiagnosed: bool
    ) -> Self:
        knowing = [True, False] if tasks.contexts and for_undiagnosed else [True]
        questions = [
            tasks.risk_question(cohort, knowing_diagnosis=each)
            for each in knowing
            if tasks.horizons
        ]
        return cls(
            risks=[fit_predictor(question, rng) for question in questions],
            stages=[fit_predictor(question, rng) for question in tasks.diagnosis_questions(cohort)],
        )

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """Every input that any predictor uses."""
        inputs: dict[str, Input] = {}
        for predictor in (*self.risks, *self.stages):
            for each in predictor.encoder.inputs:
                inputs.setdefault(each.variable.name, each)
        return inputs

    @cached_property
    def modalities(self) -> list[str]:
        return list(dict.fromkeys(each.variable.modality for each in self.inputs.values()))

    def risk_for(self, diagnosis: str) -> tuple[Predictor, str]:
        """The predictor for someone with this diagnosis, and their group in it."""
        if diagnosis in self.risks[0].groups:
            return self.risks[0], diagnosis
        return self.risks[-1], ""

    def risk_batches(
        self, cohort: Cohort
    ) -> Iterator[tuple[np.ndarray, Predictor, str, np.ndarray]]:
        """The cohort by baseline diagnosis: rows, their predictor, group and columns."""
        for diagnosis, rows in cohort.visits.groupby("diagnosis").indices.items():
            predictor, group = self.risk_for(diagnosis)
            values = predictor.encoder.usable_values(cohort).iloc[rows]
            yield rows, predictor, group, predictor.encoder.encode(values)

    def diagnosis_probabilities(self, cohort: Cohort) -> np.ndarray:
        return class_chances(
            [
                stage.probabilities(stage.encoder.encode(stage.encoder.usable_values(cohort)), "")
                for stage in self.stages
            ]
        )


def class_chances(beyond: Sequence[np.ndarray]) -> np.ndarray:
    """Each diagnosis's probability (..., classes), from the stages' (..., 1) each."""
    at_least = np.cumprod(np.concatenate(beyond, axis=-1), axis=-1)
    return -np.diff(at_least, prepend=1, append=0)
