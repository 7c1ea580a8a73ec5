"""The Monte Carlo error of a result that rests on simulated draws."""
