"""The utility and the prior perturbed together. docs/joint.md gives the argument.

Each module builds on those before it. `chains` finds shortest paths in doubles, on the points that
`grid` chooses. `paths` takes them to full precision, `dual` finds the multiplier λ, `margin` the
lower margin and its root, and `neighbourhood` the witness.
"""
