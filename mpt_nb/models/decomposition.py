"""Decomposition of a within-subject model into cells that share no parameter.

Maximum likelihood fits such cells separately. That is faster, and a starting value does not have to
lie in the basin of the global maximum for all cells at once.
"""

from functools import lru_cache
from typing import NamedTuple

from mpt_nb.models.factors import DesignCell
from mpt_nb.models.model import Model
from mpt_nb.models.order_transform import OrderBound


class ModelPart(NamedTuple):
    """A submodel, and the indices of its parameters and categories in the full model."""

    model: Model
    parameter_indices: list[int]
    category_slice: slice


@lru_cache(maxsize=16)
def split_independent_parts(model: Model) -> tuple[ModelPart, ...]:
    """Return one part per cell of `model`, or one part for the full model if it cannot be split.

    It cannot be split if a parameter or an order restriction links two cells, or if a cell has no
    free parameter.
    """
    base_model = model.base_model
    parameters_by_cell = [
        {model.meanings[name, cell] for name in base_model.parameters} & {*model.parameters}
        for cell in model.cells
    ]
    are_cells_linked = sum(map(len, parameters_by_cell)) > len(model.parameters) or any(
        isinstance(bound, str) and bound not in cell_parameters
        for cell_parameters in parameters_by_cell
        for name, *bounds in model.order.steps
        if name in cell_parameters
        for bound in bounds
    )
    if are_cells_linked or not model.factors or not all(parameters_by_cell):
        return (ModelPart(model, list(range(len(model.parameters))), slice(None)),)
    category_count = len(base_model.categories)
    parts = []
    for cell_index, cell in enumerate(model.cells):
        cell_model = _build_cell_model(model, cell)
        parameter_indices = [
            model.parameters.index(str(model.meanings[name, cell]))
            for name in cell_model.parameters
        ]
        category_slice = slice(cell_index * category_count, (cell_index + 1) * category_count)
        parts.append(ModelPart(cell_model, parameter_indices, category_slice))
    return tuple(parts)


def _build_cell_model(model: Model, cell: DesignCell) -> Model:
    """Return a model without factors that has the restrictions of `model` in `cell`."""
    source_texts: dict[OrderBound, str] = {
        bound: repr(bound) for bound in model.order.lower_bounds if isinstance(bound, float)
    }
    restrictions = []
    for name in model.base_model.parameters:
        binding = model.meanings[name, cell]
        source_texts.setdefault(binding, name if isinstance(binding, str) else repr(binding))
        restrictions.append(f"{source_texts[binding]} = {name}")
    restrictions += [
        f"{source_texts[lower]} <= {source_texts[upper]}"
        for upper, bounds in model.order.lower_bounds.items()
        for lower in bounds
        if {lower, upper} <= source_texts.keys() and str in (type(lower), type(upper))
    ]
    return Model(model.text, tuple(sorted(restrictions)))
