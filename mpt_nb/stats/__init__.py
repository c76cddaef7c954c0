"""Statistics of a model, of counts and of estimates: tests, intervals and fit measures."""
