"""Standard models from the literature. Each has an EQN and a TOML file in `standard/`."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from types import MappingProxyType

from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.formatting import format_list

_MAX_LISTED_PARAMETERS = 20


@dataclass(frozen=True, repr=False)
class StandardModel:
    """An entry of the model catalogue.

    Attributes:
        parameters: For each parameter, the event of which it is the probability.
        core: The parameters of substantive interest.
        restrictions: The default identifying restrictions.
        submodels: Alternative sets of restrictions, by name.
        design: The parameters that the experimental design fixes, each with its `meaning` and an
            `example` value.
    """

    name: str
    equations: str
    title: str
    summary: str
    reference: str
    parameters: Mapping[str, str]
    core: list[str]
    restrictions: list[str]
    submodels: Mapping[str, list[str]] = field(default_factory=dict)
    design: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def model(self, submodel: str | None = None, **design: float | str) -> Model:
        """Return the model with the default restrictions, or with those of `submodel`.

        Args:
            submodel: A key of `submodels`.
            **design: The value of each parameter that the experimental design fixes.

        Example:
            >>> model = mpt.catalogue()["prospective_memory"].model(g=0.1, c=0.5)
            >>> model.restrictions[-2:]
            ('g = 0.1', 'c = 0.5')
        """
        restrictions = self.restrictions
        if submodel is not None:
            validate_choice("submodel", str(submodel), self.submodels)
            restrictions = self.submodels[str(submodel)]
        constants = (f"{name} = {value}" for name, value in design.items())
        model = Model(self.equations, (*restrictions, *constants))
        self.check_design(model)
        return model

    def check_design(self, model: Model) -> None:
        """Raise `InputError` if a parameter in `design` is still free in `model`.

        These constants have no default, because a wrong value would bias the estimates.
        """
        condition_restrictions = " ".join(model.about_conditions)
        free_parameters = {
            name: metadata
            for name, metadata in self.design.items()
            if model.find(name) and f"{name}[" not in condition_restrictions
        }
        if free_parameters:
            descriptions = ", and ".join(
                f"{name} is {metadata['meaning']}" for name, metadata in free_parameters.items()
            )
            examples = format_list(
                f"{name} = {metadata['example']}" for name, metadata in free_parameters.items()
            )
            raise InputError(
                f"Your design fixes {' and '.join(free_parameters)}: {descriptions}. "
                f"Specify your values, as in {examples}."
            )

    def __repr__(self) -> str:
        return f"<{self.title}: {format_list(self.parameters, _MAX_LISTED_PARAMETERS)}>"


@cache
def catalogue() -> Mapping[str, StandardModel]:
    """Return the standard models by name: `mpt.catalogue()["pair_clustering"].model()`."""
    directory = files(__package__) / "standard"
    names = sorted(
        file.name.removesuffix(".eqn") for file in directory.iterdir() if file.name.endswith(".eqn")
    )
    return MappingProxyType(
        {
            name: StandardModel(
                name=name,
                equations=(directory / f"{name}.eqn").read_text("utf-8"),
                **tomllib.loads((directory / f"{name}.toml").read_text("utf-8")),
            )
            for name in names
        }
    )


def find_catalogue_entry(model: Model) -> StandardModel | None:
    """Return the entry whose equations are the text of `model`, or None if there is none."""
    text = model.text.strip()
    return next((entry for entry in catalogue().values() if entry.equations.strip() == text), None)
