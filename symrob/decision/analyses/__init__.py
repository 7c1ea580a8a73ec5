"""Questions about a whole problem: Bayes actions, ranges, rules and tipping points."""
