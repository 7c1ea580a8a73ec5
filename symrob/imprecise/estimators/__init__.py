"""The estimators that users call, the rules that they share, and their results."""
