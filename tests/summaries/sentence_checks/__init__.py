"""Checks of generated sentences. Importing this package registers the checks of every module."""

from summaries.sentence_checks import diagnostics, estimates, fit, methods, participants, verdicts
from summaries.sentence_checks.registry import check_sentences

__all__ = [
    "check_sentences",
    "diagnostics",
    "estimates",
    "fit",
    "methods",
    "participants",
    "verdicts",
]
