"""The utility and the prior perturbed together. docs/joint.md gives the argument."""
