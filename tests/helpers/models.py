"""Small models with closed-form estimates, and functions that simulate and fit their counts."""

import numpy as np
import pandas as pd

import mpt_nb as mpt

DEFAULT_BRANCHES = {name: branch for name, branch in mpt.BRANCHES.items() if branch.default}
# Two independent binomial trees, with one parameter each.
BINOMIAL_MODEL = mpt.read_model("""
    first  heads1  p
    first  tails1  1 - p
    second heads2  q
    second tails2  1 - q
""")
# The two-high-threshold model, with one detection parameter.
RECOGNITION_MODEL = mpt.read_model("""
    old hit        D + (1 - D) * g
    old miss       (1 - D) * (1 - g)
    new false      (1 - D) * g
    new rejection  D + (1 - D) * (1 - g)
""")


def make_data(model, counts, conditions=None):
    """Return `Data` from `counts` (participant × category). `conditions` has a label per row."""
    table = pd.DataFrame(np.asarray(counts), columns=model.categories)
    if conditions is None:
        return mpt.read_data(table, model)
    return mpt.read_data(table.assign(group=list(conditions)), model, condition="group")


def fit_counts(model, counts, *branches, conditions=None, **settings):
    """Return the `Results` of `branches` for `counts`. Without `branches`, fit the defaults."""
    data = make_data(model, counts, conditions)
    return mpt.multiverse(model, data, branches=branches or None, progress=False, **settings)


def simulate_binomial_counts(theta, trial_count, rng):
    """Return counts with a binomial tree per column of `theta` (participant × parameter).

    With two columns, the categories are those of `BINOMIAL_MODEL`.
    """
    successes = rng.binomial(trial_count, theta)
    return np.stack([successes, trial_count - successes], axis=-1).reshape(len(theta), -1)
