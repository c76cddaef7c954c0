"""Generation of a script that reproduces a run. Users' text enters it only through `repr`."""

import math
import re
from dataclasses import fields
from typing import Any

import pandas as pd

from mpt_nb.data.dataset import Data
from mpt_nb.datasets.examples import example, examples
from mpt_nb.distributions.priors import Priors
from mpt_nb.models.model import Model
from mpt_nb.pipeline.spec import AnalysisSpec, DataSpec
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.settings import Settings, parse_settings

_VALUES_PER_LINE = 20


def code(results: Results) -> str:
    """Return a script that reproduces `results`. It contains the model and the data."""
    validate_results(results)
    spec = AnalysisSpec.from_results(results)
    if name := _find_bundled_example(results.data):
        imports, data_code = "import mpt_nb as mpt", f"data = mpt.example({name!r}).data"
    else:
        imports = "import mpt_nb as mpt\nimport pandas as pd"
        data_code = _format_data(spec.data_spec)
    blocks = imports, _format_model(spec.model), data_code, _format_run(spec.settings)
    return "\n\n".join(blocks) + "\n"


def _find_bundled_example(data: Data) -> str | None:
    for name in examples().query("bundled").name:
        if (bundled := example(name).data) == data and bundled.variables.equals(data.variables):
            return name
    return None


def _format_model(model: Model) -> str:
    text = model.text
    is_printable = text.replace("\n", "").replace("\t", "").isprintable()
    needs_no_escapes = is_printable and re.fullmatch(r'[^"\\\r]*\n', text)
    literal = f'"""\\\n{text}"""' if needs_no_escapes else repr(text + "\n")
    lines = [
        f"equations = {literal}",
        f"model = mpt.read_model(equations, restrictions={list(model.restrictions)!r})",
    ]
    for name, levels, shared in model.factors:
        lines.append(f"model = model.within({ {name: list(levels)}!r}, shared={list(shared)!r})")
    return "\n".join(lines)


def _format_data(spec: DataSpec) -> str:
    """Return the code for a specification from `DataSpec.from_data`."""
    reader = "read_data"
    arguments: dict[str, Any] = {"id": spec.id, "condition": list(spec.conditions) or None}
    if spec.trial_columns is not None:
        reader = "read_trials"
        arguments |= {"item": spec.trial_columns.item, "response": spec.trial_columns.response}
    arguments |= {"summary_rows": spec.options.summary_rows, "missing": spec.options.missing}
    keywords = "".join(
        f", {name}={_format_literal(value)}"
        for name, value in arguments.items()
        if value is not None
    )
    columns = "".join(f"    {name!r}: {_format_column(spec.table[name])},\n" for name in spec.table)
    return (
        "# The path of your own file can take the place of this table.\n"
        f"table = pd.DataFrame({{\n{columns}}})\n"
        f"data = mpt.{reader}(table, model{keywords})"
    )


def _format_column(column: pd.Series) -> str:
    cells = column.astype(object).where(column.notna(), None).tolist()
    literals = [_format_literal(_to_builtin(cell)) for cell in cells]
    lines = ",\n        ".join(
        ", ".join(literals[start : start + _VALUES_PER_LINE])
        for start in range(0, len(literals), _VALUES_PER_LINE)
    )
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = list(map(_to_builtin, column.cat.categories.tolist()))
        return f"pd.Categorical([{lines}], {categories!r})"
    return f"[{lines}]"


def _to_builtin(value: object) -> object:
    return value if isinstance(value, int | float | None) else str(value)


def _format_literal(value: object) -> str:
    if isinstance(value, Priors):
        keywords = (
            f"{field.name}={_format_literal(getattr(value, field.name))}"
            for field in fields(value)
            if getattr(value, field.name) != field.default
        )
        return f"mpt.Priors({', '.join(keywords)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k!r}: {_format_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_literal, value))}]"
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    return repr(value)


def _format_run(settings: Settings) -> str:
    """Return the call of `multiverse`, with the seed and each setting that is not the default."""
    defaults = parse_settings()
    arguments = {
        field.name: value
        for field in fields(Settings)
        if (value := getattr(settings, field.name)) != getattr(defaults, field.name)
    }
    for name in ("priors", "aggregations"):
        if name in arguments and all(key == choice for key, choice in arguments[name].items()):
            arguments[name] = list(arguments[name])
    arguments["seed"] = settings.seed
    keywords = "".join(f"    {name}={_format_literal(v)},\n" for name, v in arguments.items())
    return f"results = mpt.multiverse(\n    model,\n    data,\n{keywords})"
