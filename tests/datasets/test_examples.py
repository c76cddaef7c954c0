import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2

from mpt_nb.datasets.examples import example, examples
from mpt_nb.errors import InputError

# From R: with(SourceMonitoring, rowsum(y, sources)).
SUMMED_COUNTS = {
    "think-say": [438, 192, 330, 261, 481, 218, 189, 99, 1632],
    "write-say": [469, 208, 283, 195, 466, 299, 165, 209, 1546],
}


@pytest.mark.parametrize(
    ("name", "participant_count", "condition_count", "parameter_count"),
    [
        ("source_monitoring", 128, 2, 5),
        ("memory_deficits", 96, 4, 18),
        ("pair_clustering", 63, 1, 6),
    ],
)
def test_bundled_example_has_expected_dimensions(
    name, participant_count, condition_count, parameter_count
):
    study, table_row = example(name), examples().set_index("name").loc[name]
    assert (table_row.bundled, table_row.description) == (True, study.description)
    assert study.data.categories == study.model.categories
    sizes = len(study.data), len(study.data.conditions), len(study.model.parameters)
    assert sizes == (participant_count, condition_count, parameter_count)


@pytest.mark.parametrize("condition", SUMMED_COUNTS)
def test_source_monitoring_model_fits_summed_counts(condition):
    study = example("source_monitoring")
    data = study.data.select(condition)
    counts = data.counts.sum(axis=0)
    assert (len(data), counts.tolist()) == (64, SUMMED_COUNTS[condition])
    assert study.model.parameters == ("DA", "d", "b", "g", "DB")

    category, constant, successes, failures = study.model.paths
    trial_counts = 64 * np.repeat([15, 15, 30], 3)

    def compute_g_squared(theta):
        path_probabilities = constant * (theta**successes * (1 - theta) ** failures).prod(axis=1)
        return (
            2 * counts @ np.log(counts / trial_counts / np.bincount(category, path_probabilities))
        )

    optimum = minimize(compute_g_squared, np.full(5, 0.5), bounds=[(0.01, 0.99)] * 5)
    assert chi2.sf(optimum.fun, df=1) > 0.5


def test_unknown_example_raises_with_suggestion():
    with pytest.raises(InputError, match="Did you mean 'source_monitoring'"):
        example("SourceMonitoring")
