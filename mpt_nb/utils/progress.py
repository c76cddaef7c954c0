"""The progress bar of a computation that is called from code."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


@contextmanager
def open_progress_bar(
    branches: Sequence[str], is_visible: bool
) -> Iterator[Callable[[str, float], None]]:
    """Yield a callback that takes a branch's name and its progress from 0 to 1.

    The bar shows the mean progress and the first unfinished branch, and is removed on exit.
    """
    from tqdm.auto import tqdm

    fractions = dict.fromkeys(branches, 0.0)
    layout = "{percentage:3.0f}% {bar} {elapsed} {desc}"
    with tqdm(total=len(fractions), bar_format=layout, leave=False, disable=not is_visible) as bar:

        def on_progress(branch: str, fraction: float) -> None:
            fractions[branch] = fraction
            bar.n = sum(fractions.values())
            bar.set_description_str(next((name for name in fractions if fractions[name] < 1), ""))

        yield on_progress
