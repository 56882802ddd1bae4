"""Owen values: SHAP values with the inputs grouped by modality.

The game: a set of inputs is worth the probability that the model gives knowing only those. Every
coalition of the other modalities is visited, so a modality's share is exact. Within a modality,
each order of its inputs splits that share whole, so sampling the orders never breaks the sum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from math import ceil, comb

import numpy as np
import pandas as pd

from imbalmed_core.risk.ensemble import class_chances
from imbalmed_core.risk.population import Belief
from imbalmed_core.risk.predictor import Predictor

_MOST_EXACT = 5
# Patients × inputs × orders that one modality may take.
_MOST_STEPS = 400_000


@dataclass(frozen=True)
class Explanation:
    """For each patient and output, `base` plus the contributions is the model's probability."""

    names: list[str]
    base: np.ndarray  # shape (outputs,)
    contributions: np.ndarray  # shape (patients, names, outputs); zero for what is not known


class _Walk:
    """One predictor's view of patients who all have the same inputs."""

    def __init__(self, predictor: Predictor, group: str, values: pd.DataFrame) -> None:
        encoder, own = predictor.encoder, predictor.groups[group]
        z = encoder.encode(values.reindex(columns=encoder.names))
        self.encoder, self.is_known = encoder, ~np.isnan(z[0])
        self.positions = {name: position for position, name in enumerate(encoder.names)}
        self.names = {encoder.names[owner] for owner in encoder.owner[self.is_known]}
        self.link = own.link
        # The scores ride along as the last of the jointly normal variables.
        lift = np.hstack([np.eye(len(predictor.weights)), predictor.weights])
        self.covariance = lift.T @ own.population.covariance @ lift
        self.start = own.population.mean @ predictor.weights
        self.deviations = z - own.population.mean

    def columns_of(self, names: Sequence[str]) -> np.ndarray:
        """Whether each column is known once these inputs are."""
        inputs = [self.positions[name] for name in names if name in self.positions]
        return self.is_known & self.encoder.known_from(inputs)

    def along(self, given: Sequence[str], names: Sequence[str], orders: np.ndarray) -> np.ndarray:
        """Outputs (orders, names + 1, patients, outputs) as `names` join `given` one by one."""
        is_before = self.columns_of(given)
        before, own = map(
            np.flatnonzero, (is_before, self.columns_of([*given, *names]) & ~is_before)
        )
        scores = len(self.start)
        after = np.append(own, range(-scores, 0))
        gain = np.linalg.solve(
            self.covariance[np.ix_(before, before)], self.covariance[np.ix_(before, after)]
        )
        covariance = self.covariance[np.ix_(after, after)]
        covariance = covariance - self.covariance[np.ix_(after, before)] @ gain
        expected = self.deviations[:, before] @ gain
        surprises = (self.deviations[:, own] - expected[:, :-scores]).T

        turn = self._turns(own, names, orders)
        stops = np.zeros((len(orders), len(names) + 1), int)
        np.add.at(stops, (np.arange(len(orders))[:, None], turn + 1), 1)
        stops = stops.cumsum(axis=1)
        order = np.argsort(turn, axis=1, kind="stable")
        # A Cholesky factor turns the columns into independent pieces of news, in that order.
        factors = np.linalg.cholesky(covariance[order[:, :, None], order[:, None, :]])
        sides = np.hstack([covariance[:-scores, -scores:], surprises])[order]
        solved = _forward(factors, sides)
        effects, news = solved[..., :scores], solved[..., scores:]

        def so_far(steps: np.ndarray) -> np.ndarray:
            totals = np.concatenate([np.zeros((len(steps), 1, *steps.shape[2:])), steps], 1)
            return totals.cumsum(axis=1)[np.arange(len(orders))[:, None], stops]

        mean = self.start + expected[:, -scores:] + so_far(news[..., None] * effects[:, :, None])
        doubt = covariance[-scores:, -scores:] - so_far(effects[..., None] * effects[:, :, None])
        return self.link(Belief(mean, doubt[:, :, None]))

    def _turns(self, columns: np.ndarray, names: Sequence[str], orders: np.ndarray) -> np.ndarray:
        """In each order, the step at which each column gets the last input that it needs."""
        here = [i for i, name in enumerate(names) if name in self.positions]
        needs = self.encoder.needs[columns][:, [self.positions[names[i]] for i in here]]
        steps = np.argsort(orders, axis=1)[:, here]
        column, name = np.nonzero(needs)
        if not len(column):
            return np.empty((len(orders), 0), int)
        return np.maximum.reduceat(
            steps[:, name], np.flatnonzero(np.diff(column, prepend=-1)), axis=1
        )


def _forward(factors: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Solve a stack of lower-triangular systems, all of them a row at a time."""
    solved = np.empty_like(sides)
    for row in range(sides.shape[1]):
        known = factors[:, row, None, :row] @ solved[:, :row]
        solved[:, row] = (sides[:, row] - known[:, 0]) / factors[:, row, row, None]
    return solved


def explain_risk(predictor: Predictor, group: str, values: pd.DataFrame) -> Explanation:
    """One output a year. All rows of `values` must have the same inputs."""
    return _owen_values([(predictor, group)], values, lambda outputs: outputs[0])


def explain_diagnosis(stages: Sequence[Predictor], values: pd.DataFrame) -> Explanation:
    """One output for each diagnosis. All rows of `values` must have the same inputs."""
    return _owen_values([(stage, "") for stage in stages], values, class_chances)


def _owen_values(
    predictors: Sequence[tuple[Predictor, str]],
    values: pd.DataFrame,
    combine: Callable[[list[np.ndarray]], np.ndarray],
) -> Explanation:
    walks = [_Walk(predictor, group, values) for predictor, group in predictors]
    owners = {
        each.variable.name: each.variable.modality
        for predictor, _ in predictors
        for each in predictor.encoder.inputs
    }
    teams: dict[str, list[str]] = {}
    for name, modality in owners.items():
        if any(name in walk.names for walk in walks):
            teams.setdefault(modality, []).append(name)

    def worth(given: list[str], names: list[str], orders: np.ndarray) -> np.ndarray:
        return combine([walk.along(given, names, orders) for walk in walks])

    base = worth([], [], np.empty((1, 0), int))[0, 0, 0]
    contributions = np.zeros((len(values), len(owners), len(base)))
    rng, positions = np.random.default_rng(0), {name: i for i, name in enumerate(owners)}
    for modality, names in teams.items():
        others = [team for other, team in teams.items() if other != modality]
        budget = min(max(250_000 / len(names) ** 2, 128), _MOST_STEPS / len(names) / len(values))
        for size in range(len(others) + 1):
            weight = 1 / (len(teams) * comb(len(others), size))
            for coalition in combinations(others, size):
                orders = _orders(len(names), ceil(budget * weight / 2), rng)
                given = [name for team in coalition for name in team]
                steps = np.diff(worth(given, names, orders), axis=1)
                by_name = steps[np.arange(len(orders))[:, None], np.argsort(orders, axis=1)]
                shares = weight * by_name.mean(axis=0).swapaxes(0, 1)
                contributions[:, [positions[name] for name in names]] += shares
    return Explanation(list(owners), base, contributions)


def _orders(size: int, pairs: int, rng: np.random.Generator) -> np.ndarray:
    """All orders of a few inputs; of more, a sample in which each comes first equally often."""
    if size <= _MOST_EXACT:
        return np.array(list(permutations(range(size))))
    if pairs >= size:
        pairs -= pairs % size
    leaders = np.resize(rng.permutation(size), pairs)
    keys = rng.random((pairs, size))
    keys[np.arange(pairs), leaders] = -1
    keys[np.arange(pairs), np.roll(leaders, 1) if pairs > 1 else leaders - 1] += 2
    orders = np.argsort(keys, axis=1)
    return np.vstack([orders, orders[:, ::-1]])
