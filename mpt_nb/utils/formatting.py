"""Formatting of values, lists and spelling suggestions for messages and summaries."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_ITEM_LENGTH = 40
_MAX_COMPARED_LENGTH = 100  # difflib's run time is quadratic in the length


def quote_value(value: object, max_length: int = 70) -> str:
    """Return `str(value)` in single quotes, truncated with an ellipsis after `max_length`."""
    text = str(value)
    return f"'{text}'" if len(text) <= max_length else f"'{text[:max_length]}…'"


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Join the first `max_count` items with commas and count the others: "a, b and 3 more".

    Each item is truncated to 40 characters.
    """
    texts = [str(item)[:_MAX_ITEM_LENGTH] for item in items]
    suffix = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def join_with_conjunction(
    names: Iterable[str], conjunction: str = "and", max_count: int = 4
) -> str:
    """Join the unique `names` as "a, b and c".

    With more than `max_count` names, the last item counts the omitted names: "a, b, c and 5 more".
    """
    items = list(dict.fromkeys(names))
    if len(items) > max_count:
        items = [*items[: max_count - 1], f"{len(items) - max_count + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, with a plural "s" unless `count` is 1: "3 trees"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_conditions(conditions: Iterable[str], max_count: int = 4) -> str:
    """Return a phrase such as " in condition “old”", or "" for the single condition "all"."""
    names = list(dict.fromkeys(conditions))
    if names == ["all"]:
        return ""
    quoted_names = join_with_conjunction((f"“{name}”" for name in names), "and", max_count)
    return f" in condition{'s' if len(names) > 1 else ''} {quoted_names}"


def find_similar_names(
    name: str, candidates: Iterable[str], max_count: int = 1, cutoff: float = 0.5
) -> list[str]:
    """Return up to `max_count` of `candidates`, by decreasing case-insensitive similarity.

    Candidates whose `difflib` similarity ratio to `name` is below `cutoff` are omitted.
    """
    by_key = {candidate.casefold()[:_MAX_COMPARED_LENGTH]: candidate for candidate in candidates}
    matches = get_close_matches(name.casefold()[:_MAX_COMPARED_LENGTH], by_key, max_count, cutoff)
    return [by_key[match] for match in matches]


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the candidate most similar to `name`, or "" if none is."""
    matches = find_similar_names(name, candidates)
    return f" Did you mean {quote_value(matches[0])}?" if matches else ""
