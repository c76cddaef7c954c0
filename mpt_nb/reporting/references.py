"""The reference list of the methods text. A branch's references are in its registry entry."""

import re
from collections.abc import Iterable

BERAN_1988 = (
    "Beran, R. (1988). Prepivoting test statistics: A bootstrap view of asymptotic"
    " refinements. Journal of the American Statistical Association, 83, 687–697."
)
HECK_WAGENMAKERS_2016 = (
    "Heck, D. W., & Wagenmakers, E.-J. (2016). Adjusted priors for Bayes factors involving"
    " reparameterized order constraints. Journal of Mathematical Psychology, 73, 110–116."
)
KNAPP_BATCHELDER_2004 = (
    "Knapp, B. R., & Batchelder, W. H. (2004). Representing parametric order constraints in"
    " multi-trial applications of multinomial processing tree models. Journal of Mathematical"
    " Psychology, 48, 215–229."
)
SINGMANN_2018 = (
    "Singmann, H., Heck, D. W., Kapetaniou, G. E., Groß, J., & Kuhlmann, B. G. (2018, July). A"
    " Bayesian and frequentist multiverse pipeline for MPT models [Talk]."
)
VEHTARI_2021 = (
    "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021)."
    " Rank-normalization, folding, and localization: An improved R̂ for assessing convergence"
    " of MCMC. Bayesian Analysis, 16, 667–718."
)


class Bibliography:
    """The set of APA references that a text cites."""

    def __init__(self) -> None:
        self._references: set[str] = set()

    def add_references(self, references: Iterable[str]) -> None:
        self._references.update(references)

    def add_citation(self, *references: str) -> str:
        """Add `references`, and return their in-text citation, such as "(Beran, 1988)"."""
        self.add_references(references)
        return f"({'; '.join(map(format_citation, references))})"

    def list_references(self) -> list[str]:
        """Return the references in alphabetical order."""
        return sorted(self._references)


def format_citation(reference: str) -> str:
    """Return the authors and the year of the APA `reference`, such as "Matzke et al., 2015"."""
    authors, year = re.split(r" \((\d{4})", reference)[:2]
    surnames = [part.removeprefix("& ") for part in authors.split(", ")[::2]]
    if len(surnames) >= 3:
        return f"{surnames[0]} et al., {year}"
    return f"{' & '.join(surnames)}, {year}"
