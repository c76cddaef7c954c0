"""Checks of generated sentences against the tables.

Each check is a regular expression and a function that compares its groups with the tables. A
sentence that no expression matches fails, so a new sentence needs a new check.
"""

import re
from collections import defaultdict

import pytest

import mpt_nb as mpt
from mpt_nb.results.settings import AXES

CHECKS = defaultdict(list)
BRANCH_NAMES = {branch.label: name for name, branch in mpt.BRANCHES.items()}
_LABEL = "(?:" + "|".join(sorted(map(re.escape, BRANCH_NAMES), key=len, reverse=True)) + ")"
_CONDITIONS = "(?: in conditions? “[^”]+”(?:(?:, | and )“[^”]+”)*)?"
_FITS = f"{_LABEL}(?: / {_LABEL})*{_CONDITIONS}"
PLACEHOLDERS = {
    "branches": f"{_LABEL}(?: / {_LABEL})*",
    "where": _CONDITIONS,
    "fits": f"{_FITS}(?:; {_FITS})*",
    "universe": r"(?: with the \w+ “[^”]+”(?:(?:, | and )the \w+ “[^”]+”)*)?",
    "number": r"[-−]?[\d,]*\.?\d+",
    "name": r"[\w\[\]]+",
    "text": ".*?",
}
PARTIAL_POOLING_BRANCHES = ["beta", "trait", "trait_uncorrelated"]
PER_PARTICIPANT_ML_BRANCHES = [
    "ml_individual",
    "ml_parametric_bootstrap",
    "ml_nonparametric_bootstrap",
]
BASES = {
    **dict.fromkeys(PARTIAL_POOLING_BRANCHES, "partial pooling"),
    **dict.fromkeys(PER_PARTICIPANT_ML_BRANCHES, "ML per person"),
    **dict.fromkeys(["ml_pooled", "bayes_pooled"], "complete pooling"),
    "bayes_individual": "Bayes per person",
}
STATE_QUERIES = {
    "converged": "converged",
    "did not converge": "status == 'done' and not converged",
    "failed": "status == 'failed'",
    "could not run": "status == 'skipped'",
    "could not be made": "status == 'skipped'",
    "had not finished": "status == 'cancelled'",
    "were stopped before they had finished": "status == 'cancelled'",
}


def _translate_token(token):
    if token.startswith("«"):
        return token[1:-1]
    if token.startswith("<") and token.endswith(">"):
        return f"({PLACEHOLDERS[token[1:-1]]})"
    return re.escape(token)


def register_check(kinds, template):
    """Return a decorator that registers a check for the sentences that match `template`.

    `kinds` has the space-separated names of the summaries. In `template`, `<key>` is a group that
    matches `PLACEHOLDERS[key]`, `«...»` is a regular expression, and all other text is literal.
    The check takes the subject and the groups, and returns whether the sentence is true.
    """
    tokens = filter(None, re.split(r"(«.*?»|<\w+>)", template))
    pattern = "".join(map(_translate_token, tokens))

    def register_function(function):
        for kind in kinds.split():
            CHECKS[kind].append((re.compile(pattern), function))
        return function

    return register_function


def check_sentences(kind, sentences, subject):
    """Assert that each of `sentences` is true of `subject`."""
    assert sentences
    for sentence in sentences:
        matches = [(m, f) for pattern, f in CHECKS[kind] if (m := pattern.fullmatch(sentence))]
        assert matches, f"no check for {sentence!r}"
        match, function = matches[0]
        assert function(subject, *match.groups()), sentence


def parse_branches(text):
    return {BRANCH_NAMES[label] for label in text.split(" / ")}


def parse_conditions(text):
    return set(re.findall("“([^”]+)”", text)) or {"all"}


def parse_fits(text):
    """Return the (branch, condition) pairs that a `format_fits` phrase names."""
    parts = (re.fullmatch(f"(.*?)({_CONDITIONS})", part).groups() for part in text.split("; "))
    return {
        (b, c)
        for names, scope in parts
        for b in parse_branches(names)
        for c in parse_conditions(scope)
    }


def parse_list(text):
    return set(re.split(", | and | or ", text))


def get_fits(table):
    return set(zip(table.branch, table.condition, strict=True))


def select_universe(table, text):
    choices = dict(re.findall(r"the (\w+) “([^”]+)”", text))
    assert set(choices) == set(AXES) & set(table)
    for axis, name in choices.items():
        table = table[table[axis] == name]
    return table


def is_rounded(text, value):
    """Return whether `text` equals `value` rounded to the number of decimals in `text`."""
    digit_count = len(text.partition(".")[2])
    number = float(text.replace("−", "-").replace(",", ""))
    return number == pytest.approx(value, abs=0.5001 * 10**-digit_count)


@register_check(
    "estimates fit frequencies criteria predictive_checks population branch_comparison correlations",
    "Fits that did not converge are left out of this.",
)
def check_unconverged(subject):
    return not subject.table.converged.all()


@register_check(
    "population shrinkage branch_comparison",
    "«(?:Estimates that are not identified are left out. )?»Click a participant to highlight them in every chart.",
)
@register_check(
    "correlations",
    "With few trials, the r of estimates tends to lie nearer to 0 than the true one.",
)
@register_check(
    "predictive_checks",
    "T1 replicates these very people, and T1_new draws new ones from the population.",
)
@register_check("homogeneity", "Complete pooling is then overconfident.")
@register_check(
    "criteria", "Lower is better, and only rows with the same data_set can be compared."
)
@register_check("fit_agreement", "These are the p values of G² and T1. The Fit tab has T2 as well.")
@register_check("se_ratios", "A dot is one parameter in one data set«.*»")
def accept_explanation(_subject):
    """Accept a constant sentence, which does not depend on the results."""
    return True
