"""From labelled comments to a model.

`fitting` has the steps. A `job` runs them on one set of rows, through a `learner` (or the one
for whole `documents`), which sets the prior for a solver: `sgd` or `newton`.
"""
