"""The keys of a table chunk that are not columns. `table_builders` expands them."""

UNIVERSE = "universe"  # one `Universe`
PARAMETER_KEYS = "parameter_keys"  # a `ParameterKey` for each row
