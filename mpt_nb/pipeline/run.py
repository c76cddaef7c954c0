"""The function that fits a multiverse from code."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Literal

from mpt_nb.data.dataset import Data
from mpt_nb.distributions.priors import Priors
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.models.restrictions import RestrictionsLike
from mpt_nb.pipeline.scheduler import MultiverseRun
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.results import Results
from mpt_nb.results.settings import parse_settings
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.progress import open_progress_bar
from mpt_nb.utils.text_io import FilePath


def multiverse(
    model: Model,
    data: Data,
    *,
    branches: Iterable[str] | None = None,
    effort: str = "standard",
    priors: str | Priors | Sequence[str | Priors] | Mapping[str, str | Priors] = "default",
    restrictions: Mapping[str, RestrictionsLike] | None = None,
    exclusions: str | Mapping[str, str | None] | None = None,
    aggregations: str | Sequence[str] | None = None,
    predictors: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
    classes: int | None = None,
    max_interval_width: float | None = None,
    level: float = 0.95,
    seed: int = 1,
    executor: Executor | None = None,
    checkpoints: FilePath | None = None,
    progress: bool = True,
    on_error: Literal["continue", "raise"] = "continue",
) -> Results:
    """Fit the model to each condition in every chosen way.

    Priors, restrictions, exclusions and aggregations are further axes, which are crossed with the
    branches. Each that has several choices adds a column to the tables.

    Args:
        model: From `read_model`.
        data: From `read_data` or `read_trials`.
        branches: Names from `BRANCHES`. By default all but `latent_class` and `crossed`.
        effort: "quick", "standard" or "thorough": how many bootstrap samples and draws.
        priors: "default", "treebugs", "arnold2015", "weakly_informative" or your own `Priors`, or
            a list or a dict of several.
        restrictions: Named sets on top of the model's own: `{"free": [], "equal": ["d = D"]}`.
        exclusions: Named rules for excluding participants: `{"none": None, "old": "age > 60"}`.
        aggregations: Whether within-subject levels are kept "apart" or "summed", or both.
        predictors: Formulas for the trait branches, such as "P ~ group * span".
        covariates: Columns for whose `latent_correlations` the trait model is fitted once more.
        classes: The number of classes in `latent_class`. By default the BIC chooses it.
        max_interval_width: Exclude from the bootstrap branches' means each estimate whose 95%
            interval is at least this wide. MPTmultiverse uses .99, which biases the means.
        level: The intervals' coverage.
        seed: The same seed gives a branch the same numbers, whichever other branches run.
        executor: Where the fits run, if not in this process's threads.
        checkpoints: A directory that keeps each finished fit, and from which a later call resumes.
        progress: Whether to show a progress bar.
        on_error: What an exception in a fit does. "continue" logs its traceback and marks the fit
            as failed, and "raise" stops the run and raises it.

    Returns:
        The tables. A fit that fails or is interrupted does not affect the others, and
        `diagnostics` has the reason.

    Example:
        >>> study = mpt.example("source_monitoring")
        >>> results = mpt.multiverse(study.model, study.data, branches="ml_pooled", progress=False)
        >>> results.estimates.query("parameter == 'd'").estimate.round(2).tolist()
        [0.44, 0.54]
    """
    if not isinstance(restrictions, Mapping | None):
        raise InputError(
            "`restrictions` must be a dict of named sets, such as {'free': [], 'equal': "
            f"['d = D']}}, got {restrictions!r}. For one set that always holds, use model.restrict."
        )
    validate_choice("on_error", on_error, ("continue", "raise"))
    settings = parse_settings(
        branches,
        effort,
        priors=priors,
        restrictions=restrictions,
        exclusions=exclusions,
        aggregations=aggregations,
        predictors=predictors,
        covariates=covariates,
        classes=classes,
        max_interval_width=max_interval_width,
        level=level,
        seed=seed,
    )
    plan, raise_errors = MultiversePlan(model, data, settings), on_error == "raise"
    run = MultiverseRun(plan, executor=executor, checkpoints=checkpoints, raise_errors=raise_errors)
    with open_progress_bar(settings.branches, progress) as on_progress:
        return run.execute_plan(on_progress)
