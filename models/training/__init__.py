"""From labelled comments to a model.

`fitting` has the steps. A `job` runs them on one set of rows, through a `learner`, which sets the
prior for the solver in `sgd`.
"""
