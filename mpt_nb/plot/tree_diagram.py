"""The tree diagram of a model. The SVG is written directly, as Vega is too slow for a slider."""

from collections.abc import Iterator
from functools import lru_cache
from html import escape
from itertools import count
from typing import NamedTuple

import numpy as np

from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model, validate_model
from mpt_nb.models.tree_structure import MAX_DRAWN_PATHS, PathStep, TreeNode, build_trees
from mpt_nb.plot.theme import BLUE, DEFAULT_WIDTH, NEUTRAL_COLOR, ORANGE
from mpt_nb.simulation.generating_model import NumberOrMapping, expand_parameter_values
from mpt_nb.stats.multinomial import compute_proportions
from mpt_nb.utils.number_format import format_decimal

_ROW_HEIGHT, _CHARACTER_WIDTH, _BAR_WIDTH, _TOP_MARGIN = 20, 6.8, 110, 26.0  # pixels
_TREE_GAP = 0.8  # rows
_MAX_NAME_LENGTH = 30  # characters
_DEFAULT_PARAMETER_VALUE = 0.5


class TreeDiagram(str):
    """An SVG document that a notebook displays as an image."""

    def _repr_svg_(self) -> str:
        return self

    def __repr__(self) -> str:
        return "<Figure of a model's trees>"


def tree(
    model: Model, values: NumberOrMapping | None = None, data: Data | None = None
) -> TreeDiagram:
    """Draw the trees of `model` as SVG. Equations that form no binary tree become a list of paths.

    Args:
        values: Parameter values, with which each path and category shows its probability.
            Omitted parameters are 0.5.
        data: Data whose observed proportions, over all participants and levels, are shown beside
            the category probabilities.
    """
    model = simplify_for_diagram(model)
    theta = None
    if values is not None:
        theta = expand_parameter_values(values, model, "value", _DEFAULT_PARAMETER_VALUE, maximum=1)
    return draw_tree_diagram(model, theta, compute_observed_proportions(model, data))


def simplify_for_diagram(model: Model) -> Model:
    """Return `model` without its factors and its restrictions on levels or conditions.

    Raise `InputError` if it has too many paths to draw.
    """
    validate_model(model)
    if len(model.base_model.paths.category) > MAX_DRAWN_PATHS:
        raise InputError(
            f"The model has more than {MAX_DRAWN_PATHS} paths, which are too many to draw."
        )
    unsubscripted = tuple(text for text in model.restrictions if "[" not in text)
    if model.factors or unsubscripted != model.restrictions:
        return Model(model.text, unsubscripted)
    return model


def compute_observed_proportions(model: Model, data: Data | None) -> np.ndarray | None:
    """Return each category's proportion within its tree, over all participants and levels.

    Return None if `data` is None.
    """
    if data is None:
        return None
    summed_data = data.summed_over_levels()
    if summed_data.categories != model.categories:
        raise InputError(
            "`data` must have the categories of `model`, got data that were read for other "
            "categories. Read them with this model."
        )
    return compute_proportions(model, summed_data.counts.sum(axis=0))


def draw_tree_diagram(
    model: Model, theta: np.ndarray | None, observed_proportions: np.ndarray | None
) -> TreeDiagram:
    """Draw the trees of `model`, with as many side by side as fit into `DEFAULT_WIDTH`.

    Args:
        model: A model from `simplify_for_diagram`.
        theta: The value of each parameter, or None to omit the predicted probabilities.
        observed_proportions: The proportion of each category, or None to omit them.
    """
    renderer = _TreeRenderer(model, theta, observed_proportions)
    tree_indices = range(len(model.trees))
    column_count = max(1, min(int(DEFAULT_WIDTH // renderer.tree_width), len(tree_indices)))
    elements, legend_entries = [], []
    if theta is not None:
        legend_entries.append("bar: predicted")
    if observed_proportions is not None:
        legend_entries.append("dot: observed")
    if legend_entries:
        legend = ", ".join(legend_entries).capitalize()
        elements.append(_render_text(renderer.tree_width - 20, 12, legend, "end", dimmed=True))
    top = _TOP_MARGIN
    for first_index in tree_indices[::column_count]:
        line_indices = tree_indices[first_index : first_index + column_count]
        for column, tree_index in enumerate(line_indices):
            transform = f"translate({column * renderer.tree_width:.0f} {top:.0f})"
            content = "".join(renderer.render_tree(tree_index))
            elements.append(f'<g transform="{transform}">{content}</g>')
        top += (max(map(renderer.count_rows, line_indices)) + _TREE_GAP) * _ROW_HEIGHT
    width, height = round(column_count * renderer.tree_width), round(top - _ROW_HEIGHT)
    return TreeDiagram(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="the trees of the model" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="currentColor">'
        f"{''.join(elements)}</svg>"
    )


class _TreeEdge(NamedTuple):
    """An edge from a parent node at `depth` to one of its children."""

    depth: int
    parent_row: float
    child_row: float
    steps: tuple[PathStep, ...]
    ancestor_steps: tuple[PathStep, ...]  # from the root to the parent
    category: int  # the child's category index, or -1 if it is not a leaf


@lru_cache(maxsize=8)
def _compute_layouts(model: Model, model_text: str) -> list[list[_TreeEdge]]:
    """Return the edges of each tree, with those from the root last.

    Each leaf has its own row, and a parent is centered between its first and last child.
    `model_text` only extends the cache key, since the layout follows the equations as written.
    """

    def locate_node(
        node: TreeNode,
        depth: int,
        ancestor_steps: tuple[PathStep, ...],
        edges: list[_TreeEdge],
        leaf_rows: Iterator[int],
    ) -> float:
        """Append the edges below `node` to `edges`, and return the row of `node`."""
        if not node.children:
            return next(leaf_rows)
        child_rows = [
            locate_node(child, depth + 1, ancestor_steps + steps, edges, leaf_rows)
            for steps, child in node.children
        ]
        parent_row = (child_rows[0] + child_rows[-1]) / 2
        edges.extend(
            _TreeEdge(
                depth=depth,
                parent_row=parent_row,
                child_row=child_row,
                steps=steps,
                ancestor_steps=ancestor_steps,
                category=child.category,
            )
            for child_row, (steps, child) in zip(child_rows, node.children, strict=True)
        )
        return parent_row

    layouts = []
    for root in build_trees(model):
        tree_edges: list[_TreeEdge] = []
        locate_node(root, 0, (), tree_edges, count())
        layouts.append(tree_edges)
    return layouts


class _TreeRenderer:
    """Renders the trees of a model in shared columns: tree name, each depth, category and bar."""

    def __init__(
        self, model: Model, theta: np.ndarray | None, observed_proportions: np.ndarray | None
    ) -> None:
        self._model = model
        self._observed_proportions = observed_proportions
        self._layouts = _compute_layouts(model, model.text)
        self._bindings: dict[str | float, str | float] = {
            name: binding for (name, _), binding in model.meanings.items()
        }
        self._parameter_values = (
            None if theta is None else dict(zip(model.parameters, theta, strict=True))
        )
        self._has_bars = theta is not None or observed_proportions is not None
        all_edges = [edge for edges in self._layouts for edge in edges]
        depth_widths = [
            max(
                _CHARACTER_WIDTH * len(self._format_label(edge)) + 26
                for edge in all_edges
                if edge.depth == depth
            )
            for depth in range(1 + max(edge.depth for edge in all_edges))
        ]
        self._x_by_depth = np.cumsum([_measure_names(model.trees) + 22, *depth_widths])
        self._category_width = _measure_names(model.responses) + 10
        leaf_x = self._x_by_depth[-1]
        self._bar_x = leaf_x + 2 * self._category_width + 60
        self.tree_width = (
            self._bar_x + _BAR_WIDTH + 94 if self._has_bars else leaf_x + self._category_width + 20
        )

    def count_rows(self, tree_index: int) -> float:
        return 1 + max(edge.child_row for edge in self._layouts[tree_index])

    def render_tree(self, tree_index: int) -> Iterator[str]:
        """Yield the SVG elements of one tree: its name, its edges and its categories' bars."""
        model, edges = self._model, self._layouts[tree_index]
        root_y = edges[-1].parent_row * _ROW_HEIGHT + 4
        tree_name = model.trees[tree_index][:_MAX_NAME_LENGTH]
        yield _render_text(self._x_by_depth[0] - 6, root_y, tree_name, "end", bold=True)
        for edge in edges:
            yield from self._render_edge(edge)
        if not self._has_bars:
            return
        categories = np.flatnonzero(model.tree_of_category == tree_index)
        first_row = (self.count_rows(tree_index) - len(categories)) / 2
        for row, category in enumerate(categories):
            probability, proportion = None, None
            if self._parameter_values is not None:
                probability = sum(
                    self._compute_probability(edge) for edge in edges if edge.category == category
                )
            if self._observed_proportions is not None:
                proportion = self._observed_proportions[category]
            name = model.responses[category][:_MAX_NAME_LENGTH]
            y = (row + first_row) * _ROW_HEIGHT
            yield from _render_bar(self._bar_x, y, name, probability, proportion)

    def _render_edge(self, edge: _TreeEdge) -> Iterator[str]:
        is_leaf = edge.category >= 0
        parent_x, parent_y = self._x_by_depth[edge.depth], edge.parent_row * _ROW_HEIGHT
        child_x = self._x_by_depth[-1 if is_leaf else edge.depth + 1]
        child_y = edge.child_row * _ROW_HEIGHT
        probability = None if self._parameter_values is None else self._compute_probability(edge)
        stroke_width = 1 if probability is None else 0.4 + 4 * min(probability, 1)
        yield (
            f'<path d="M{parent_x:.0f} {parent_y:.1f}L{parent_x + 14:.0f} {child_y:.1f}'
            f'H{child_x:.0f}" fill="none" stroke="{NEUTRAL_COLOR}" stroke-linejoin="round" '
            f'stroke-width="{stroke_width:.2f}"/>'
        )
        yield _render_text(parent_x + 18, child_y - 4, self._format_label(edge))
        if is_leaf:
            name = self._model.responses[edge.category][:_MAX_NAME_LENGTH]
            yield _render_text(child_x + 6, child_y + 4, name, bold=True)
            if probability is not None:
                text_x = child_x + self._category_width + 4
                yield _render_text(text_x, child_y + 4, format_decimal(probability, 3), dimmed=True)

    def _compute_probability(self, edge: _TreeEdge) -> float:
        """Return the probability of the path from the root to the child of `edge`."""
        parameter_values = self._parameter_values or {}
        probability = 1.0
        for term, is_success in edge.ancestor_steps + edge.steps:
            binding = self._bindings.get(term, term)
            if isinstance(binding, str):
                value = parameter_values.get(binding, _DEFAULT_PARAMETER_VALUE)
            else:
                value = binding
            probability *= value if is_success else 1 - value
        return probability

    def _format_label(self, edge: _TreeEdge) -> str:
        """Return the product of the steps of `edge` as text, with restrictions substituted."""
        complement_template = "1 − {}" if len(edge.steps) == 1 else "(1 − {})"
        factors = []
        for term, is_success in edge.steps:
            binding = self._bindings.get(term, term)
            text = binding if isinstance(binding, str) else f"{binding:.3g}".replace("0.", ".")
            factors.append(text if is_success else complement_template.format(text))
        return " · ".join(factors)


def _measure_names(names: tuple[str, ...]) -> float:
    """Return the approximate width in pixels of the longest of `names`, after truncation."""
    return _CHARACTER_WIDTH * max(len(name[:_MAX_NAME_LENGTH]) for name in names)


def _render_bar(
    x: float, y: float, name: str, probability: float | None, proportion: float | None
) -> Iterator[str]:
    """Yield category `name`'s predicted `probability` as a bar and its `proportion` as a dot."""

    def render_rectangle(fraction: float, attributes: str) -> str:
        width = fraction * _BAR_WIDTH
        return f'<rect x="{x:.0f}" y="{y - 6:.0f}" width="{width:.1f}" height="12" {attributes}/>'

    yield _render_text(x - 6, y + 4, name, "end")
    yield render_rectangle(1, f'fill="{NEUTRAL_COLOR}" opacity=".15"')
    if probability is not None:
        yield render_rectangle(probability, f'fill="{BLUE}"')
        yield _render_text(x + _BAR_WIDTH + 8, y + 4, format_decimal(probability, 3))
    if proportion is not None:
        dot_x = x + proportion * _BAR_WIDTH
        yield f'<circle cx="{dot_x:.1f}" cy="{y:.0f}" r="4.5" fill="{ORANGE}"/>'
        yield _render_text(x + _BAR_WIDTH + 44, y + 4, format_decimal(proportion, 3), dimmed=True)


def _render_text(
    x: float,
    y: float,
    text: str,
    anchor: str = "start",
    *,
    bold: bool = False,
    dimmed: bool = False,
) -> str:
    attributes = f'x="{x:.0f}" y="{y:.1f}" text-anchor="{anchor}"'
    if bold:
        attributes += ' font-weight="bold"'
    if dimmed:
        attributes += ' opacity=".65"'
    return f"<text {attributes}>{escape(text)}</text>"
