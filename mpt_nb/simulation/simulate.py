"""Simulation of data sets from a model with known parameter values."""

from collections.abc import Mapping
from math import isclose
from typing import cast

import numpy as np
import pandas as pd
from jaxtyping import Int

from mpt_nb.data.dataset import Data, Trials
from mpt_nb.errors import InputError
from mpt_nb.models.conditions import BetweenDesign, ConditionGroup, group_conditions
from mpt_nb.models.model import Model, validate_model
from mpt_nb.simulation.generating_model import GeneratingModel, NumberOrMapping, People
from mpt_nb.utils.formatting import format_list
from mpt_nb.utils.text_io import normalize_cell_text
from mpt_nb.utils.validation import validate_integer

# One value for all parameters, values by parameter, or values by condition and parameter.
TrueParameters = NumberOrMapping | Mapping[str, Mapping[str, float]]
MAX_SIMULATED_ROWS = 2_000_000  # participants or, with item effects, trials
_PARTICIPANTS_PER_CHUNK = 2**17


def simulate(
    model: Model,
    parameters: TrueParameters,
    participants: int,
    trials: NumberOrMapping,
    people: People = People(),
    seed: int = 1,
) -> Data:
    """Simulate a data set from `model`.

    Each participant's true parameter values are stored as covariates, such as `true_D`.

    Args:
        parameters: A dict of true values by parameter name, or one such dict per condition.
        participants: The number of participants in each condition.
        trials: The number of trials per participant in every tree, or a dict by tree.
        people: The distribution of the participants' parameters. The default is homogeneous.

    Example:
        >>> model = mpt.catalogue()["pair_clustering"].model()
        >>> young, old = {"c": 0.4, "r": 0.5, "u": 0.3}, {"c": 0.4, "r": 0.3, "u": 0.2}
        >>> values = {"young": young, "old": old}
        >>> data = mpt.simulate(model, values, 30, trials=40, people=mpt.People("trait", sd=0.5))
        >>> data.conditions, len(data)
        (('young', 'old'), 60)
    """
    validate_integer("seed", seed, 0, 2**63)
    simulator = ExperimentSimulator(model, parameters, trials, people)
    return simulator.simulate_data(participants, np.random.default_rng(seed))


class ExperimentSimulator:
    """A simulator of experiments, with one `GeneratingModel` per between-subject condition.

    Attributes:
        generating_models: The generating model of each condition. The only key is "all" if
            `parameters` is not nested by condition.
        between_design: The between-subject conditions.
    """

    def __init__(
        self, model: Model, parameters: TrueParameters, trials: NumberOrMapping, population: People
    ) -> None:
        validate_model(model)
        is_by_condition = (
            isinstance(parameters, Mapping)
            and len(parameters) > 0
            and all(isinstance(values, Mapping) for values in parameters.values())
        )
        if is_by_condition:
            nested_values = cast(Mapping[str, NumberOrMapping], parameters)
            values_by_condition = {
                normalize_cell_text(name): values for name, values in nested_values.items()
            }
        else:
            values_by_condition = {"all": cast(NumberOrMapping, parameters)}
        self.model = model
        self.generating_models = {
            condition: GeneratingModel(model, values, trials, population)
            for condition, values in values_by_condition.items()
        }
        self.between_design = BetweenDesign(
            ("condition",) if is_by_condition else (),
            {name: (name,) if is_by_condition else () for name in self.generating_models},
        )
        if model.about_conditions:
            for group in group_conditions(model, self.between_design):
                self._validate_condition_restrictions(group)

    def _validate_condition_restrictions(self, group: ConditionGroup) -> None:
        """Raise `InputError` if the true values violate a restriction on `group`'s conditions."""
        theta = np.full(len(group.model.parameters), np.nan)
        equalities_hold = True
        for condition in group.conditions:
            true_values = self.generating_models[condition].theta
            for key, value in zip(self.model.places.values(), true_values, strict=True):
                # An index into `theta`, a constant, or None for a parameter that is absent.
                binding = group.get_parameter_index(
                    condition, key.to_cell_parameter(self.model.factors)
                )
                if isinstance(binding, int) and np.isnan(theta[binding]):
                    theta[binding] = value
                equalities_hold &= binding is None or isclose(
                    value, theta[binding] if isinstance(binding, int) else binding
                )
        order = group.model.order
        if not (
            equalities_hold and np.allclose(order.to_parameters(order.to_auxiliary(theta)), theta)
        ):
            raise InputError(
                "`parameters` must satisfy the restrictions "
                f"{format_list(self.model.about_conditions)}."
            )

    def simulate_data(self, participant_count: int, rng: np.random.Generator) -> Data:
        """Simulate one data set with `participant_count` participants in each condition."""
        model, conditions = self.model, list(self.generating_models)
        # The conditions differ only in their parameter values.
        first_model = self.generating_models[conditions[0]]
        item_count = int(first_model.trials.sum()) if first_model.item_sd.any() else 0
        max_participants = MAX_SIMULATED_ROWS // max(item_count, 1) // len(conditions)
        validate_integer("participants", participant_count, 1, max_participants)

        item_sd = first_model.item_sd
        item_effects = item_sd[:, None] * rng.standard_normal((len(item_sd), item_count))
        samples = [
            generating_model.sample_participants(participant_count, rng)
            for generating_model in self.generating_models.values()
        ]
        auxiliary_parameters, covariates = map(np.hstack, zip(*samples, strict=True))
        participant_indices = np.arange(auxiliary_parameters.shape[1])
        trials = None
        if item_count:
            categories = first_model.sample_responses(auxiliary_parameters, item_effects, rng)
            counts = np.zeros((len(participant_indices), len(model.categories)), np.int64)
            np.add.at(counts, (participant_indices[:, None], categories), 1)
            digit_count = len(str(item_count))
            trials = Trials(
                participant=participant_indices.repeat(item_count),
                category=categories.ravel(),
                item=np.tile(range(item_count), len(participant_indices)),
                items=tuple(f"{index + 1:0{digit_count}}" for index in range(item_count)),
            )
        else:
            counts = first_model.sample_counts(auxiliary_parameters, rng)

        ids = tuple(map(str, participant_indices + 1))
        participant_conditions = np.repeat(conditions, participant_count).tolist()
        condition_column = pd.Categorical(participant_conditions, conditions)
        true_names = [f"true_{name}" for name in model.parameters]
        other_columns = pd.DataFrame(
            {"id": pd.Series(ids, dtype=str)}
            | dict.fromkeys(self.between_design.columns, condition_column)
            | dict(zip(first_model.covariates, covariates, strict=True))
            | dict(zip(true_names, model.order.to_parameters(auxiliary_parameters), strict=True))
        )
        return Data(
            categories=model.categories,
            counts=counts,
            ids=ids,
            condition_of_participant=tuple(participant_conditions),
            conditions=tuple(conditions),
            id_column="id",
            condition_columns=self.between_design.columns,
            _other_columns=other_columns,
            factors=tuple(factor._replace(shared=()) for factor in model.factors),
            trials=trials,
        )

    def simulate_summed_counts(
        self, participant_count: int, replication_count: int, rng: np.random.Generator
    ) -> Int[np.ndarray, "replication condition category"]:
        """Simulate `replication_count` experiments, with counts summed over the participants."""
        condition_count = len(self.generating_models)
        first_model = next(iter(self.generating_models.values()))
        if first_model.item_sd.any():
            return np.array(
                [
                    self.simulate_data(participant_count, rng)
                    .counts.reshape(condition_count, participant_count, -1)
                    .sum(axis=1)
                    for _ in range(replication_count)
                ]
            )
        if first_model.people.kind == "homogeneous":
            # The sum has the distribution of one participant with the trials of all participants.
            sample_size, trial_multiplier = 1, participant_count
        else:
            sample_size, trial_multiplier = participant_count, 1
        summed_counts = np.empty(
            (replication_count, condition_count, len(self.model.categories)), np.int64
        )
        chunk_count = min(
            1 + replication_count * sample_size // _PARTICIPANTS_PER_CHUNK, replication_count
        )
        for condition_index, generating_model in enumerate(self.generating_models.values()):
            for chunk in np.array_split(summed_counts, chunk_count):
                auxiliary_parameters, _ = generating_model.sample_participants(
                    len(chunk) * sample_size, rng
                )
                counts = generating_model.sample_counts(
                    auxiliary_parameters, rng, generating_model.trials * trial_multiplier
                )
                chunk[:, condition_index] = counts.reshape(len(chunk), sample_size, -1).sum(axis=1)
        return summed_counts
