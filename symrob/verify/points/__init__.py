"""Where to compare a claim with the truth: at points read off the formulas, not drawn blind."""
