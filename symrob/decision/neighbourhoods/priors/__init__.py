"""Classes of priors. Each gives a lower expectation, and the prior that attains it."""
