"""Prior distributions, and population distributions of the participants' parameters."""
