"""The test of participant homogeneity, as a table by condition."""

from functools import lru_cache

import pandas as pd

from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.planning.validation import validate_model_and_data
from mpt_nb.results.chunk_keys import UNIVERSE
from mpt_nb.results.results import Results
from mpt_nb.stats.homogeneity import HomogeneityTestResult, run_homogeneity_test
from mpt_nb.utils.validation import validate_integer


def homogeneity_test(
    model: Model | Results, data: Data | None = None, seed: int = 1
) -> pd.DataFrame:
    """Test whether the participants of each condition differ (Smith & Batchelder, 2008).

    The statistic is Pearson's χ² of participants × categories, summed over the trees. The column
    `method` says whether `p` comes from the χ² distribution or, for small expected counts, from
    999 simulated tables.

    If the first argument is a `Results`, omit `data`. Each universe that has a finished fit is
    then tested on the participants that it includes.
    """
    validate_integer("seed", seed, 0, 2**63)
    if isinstance(model, Results):
        return _test_universes(model, seed)
    if data is None:
        raise InputError("`data` is required unless the first argument is a run's results.")
    validate_model_and_data(model, data)
    return _test_conditions(model, data, seed).copy()


def _test_universes(results: Results, seed: int) -> pd.DataFrame:
    rows = []
    for universe, job in {job.universe: job for job in results.fits}.items():
        included_data = job.full_data.subset(~results.excluded[universe])
        tests = _test_conditions(job.model, included_data, seed)
        rows += [{UNIVERSE: universe, **row} for row in tests.to_dict("records")]
    return results.build_table(rows, ["condition", *HomogeneityTestResult._fields]).astype(
        {"df": int}
    )


@lru_cache(maxsize=2)
def _test_conditions(model: Model, data: Data, seed: int) -> pd.DataFrame:
    """Return a row per condition. The table is cached, so callers must not modify it."""
    tests = [
        run_homogeneity_test(model, data.select(name).counts, seed) for name in data.conditions
    ]
    return pd.DataFrame(tests, pd.Index(data.conditions, name="condition")).reset_index()
