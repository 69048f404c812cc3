"""Logistic regression by stochastic gradient descent, to the MAP estimate under a Gaussian prior.

For each score it minimises

    sum over rows of cost * log_loss(label, offset + row @ w) + sum((w - mean)**2 / (2 * variance))

Plain SGD only circles this optimum, at a distance that its learning rate sets. This form keeps each
row's last gradient and steps by the change in it (stochastic dual coordinate ascent), with the step
size solved for the row. So it converges, has no rate to tune, and touches only the row's weights.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from features.compile import compiled, entry_point
from features.compile.simd import WIDTH, Matrix, broadcast, load, store
from models.linear.weights import Columns
from models.progress import StageProgress

_NEWTON_STEPS = 8


def fit_map(
    rows: csr_array,
    labels: Columns,
    costs: Columns,
    variances: Columns,
    offsets: Columns,
    *,
    tolerance: float = 0.01,
    epochs: int = 40,
    progress: StageProgress | None = None,
) -> Columns:
    """How far each weight moves from the prior's mean.

    `offsets` holds `rows @ mean`. Labels may be fractions; a cost of 0 leaves a label out. It stops
    when the steps of an epoch have shrunk to `tolerance` of the first epoch's.
    """
    change, trained = np.zeros(variances.shape, np.float32), np.flatnonzero(costs.any(axis=0))
    for first in range(0, len(trained), WIDTH):
        columns = trained[first : first + WIDTH]
        block = _Block(*(_padded(part[:, columns]) for part in (labels, costs, variances, offsets)))
        change[:, columns] = _solve(rows, block, tolerance, epochs, progress)[:, : len(columns)]
    return change


class _Block(NamedTuple):
    """`WIDTH` scores, which the processor fits at once."""

    labels: Matrix
    costs: Matrix
    variances: Matrix
    offsets: Matrix


def _padded(columns: Columns) -> Matrix:
    matrix = np.zeros((len(columns), WIDTH), np.float32)
    matrix[:, : columns.shape[1]] = columns
    return matrix


def _solve(
    rows: csr_array, block: _Block, tolerance: float, epochs: int, progress: StageProgress | None
) -> Matrix:
    labels, costs, variances, offsets = block
    state = np.zeros((rows.shape[1], 2, WIDTH), np.float32)  # a weight next to its variance
    state[:, 1] = variances
    gradients = np.zeros_like(labels)
    work = np.empty((3, WIDTH), np.float32)
    random = np.random.default_rng(0)
    counted = np.flatnonzero(costs.any(axis=1))
    first = 0.0
    for epoch in range(epochs):
        order = random.permutation(counted)
        moved = _epoch(
            rows.data,
            rows.indices,
            rows.indptr.astype(np.int64),
            order,
            labels,
            costs,
            offsets,
            state,
            gradients,
            work,
        )
        first = first or moved
        if moved <= tolerance * first:
            break
        if progress:
            progress(max((epoch + 1) / epochs, math.log(moved / first) / math.log(tolerance)))
    return state[:, 0]


@compiled
def _settle(logit: float, reach: float, label: float, cost: float, last: float) -> float:
    """The row's negative gradient after the step, which moves its logit by `reach` per unit."""
    after = logit
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + math.exp(-after))
        slope = cost * chance * (1 - chance)
        step = (logit + reach * (cost * (label - chance) - last) - after) / (1 + reach * slope)
        if abs(step) < 0.01:
            break
        # Newton's method cannot overshoot from 0, where the curve is steepest.
        after = 0.0 if after * (after + step) < 0 else after + step
    return cost * (label - chance) - slope * step


@entry_point
def _epoch(
    values: NDArray[np.float32],
    columns: NDArray[np.int32],
    ends: NDArray[np.int64],
    order: NDArray[np.int64],
    labels: Matrix,
    costs: Matrix,
    offsets: Matrix,
    state: Matrix,
    gradients: Matrix,
    work: Matrix,
) -> float:
    moved = 0.0
    for row in order:
        row_values, row_columns = (
            values[ends[row] : ends[row + 1]],
            columns[ends[row] : ends[row + 1]],
        )
        logits, reaches = load(offsets, row), broadcast(0)
        for at in range(len(row_values)):
            value = broadcast(row_values[at])
            logits = logits + value * load(state, 2 * row_columns[at])
            reaches = reaches + value * value * load(state, 2 * row_columns[at] + 1)
        store(work, 0, logits)
        store(work, 1, reaches)
        for score in range(WIDTH):
            last: float = np.float64(gradients[row, score])
            settled = last
            if costs[row, score]:
                settled = _settle(
                    np.float64(work[0, score]),
                    work[1, score],
                    labels[row, score],
                    costs[row, score],
                    last,
                )
            gradients[row, score] = settled
            work[2, score] = gradients[row, score] - last
            moved += abs(settled - last)
        steps = load(work, 2)
        for at in range(len(row_values)):
            place = 2 * row_columns[at]
            store(
                state,
                place,
                load(state, place) + steps * broadcast(row_values[at]) * load(state, place + 1),
            )
    return moved
