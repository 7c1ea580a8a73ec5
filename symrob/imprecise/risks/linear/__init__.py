"""The risk of a linear model with a named loss, found by convex programming."""
