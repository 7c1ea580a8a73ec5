"""Simulated draws, written as CmdStan writes its files."""

import numpy as np

HEADER = "lp__,accept_stat__,stepsize__,divergent__,mu,theta.1,theta.2,lprior"


def write_chains(folder, chains=2, draws=150, warm_up=30, marker=True):
    """The paths, and the draws of mu after the warm-up, in which it is 100."""
    rng, paths, kept = np.random.default_rng(0), [], []
    for chain in range(chains):
        mu = np.r_[np.full(warm_up, 100), rng.normal(1, 0.7, draws).round(5)]
        steps = np.r_[rng.random(warm_up), np.full(draws, 0.3 + chain / 100)]
        rows = [
            ",".join(f"{x:.8g}" for x in (-m * m, 0.9, step, 0, m, m + 1, 2 * m, -m * m / 2))
            for m, step in zip(mu, steps, strict=True)
        ]
        lines = ["# model = example_model", "# method = sample (Default)", "#   sample"]
        lines += [f"#     num_warmup = {2 * warm_up}", "#     save_warmup = true", "#     thin = 2"]
        lines += ['# file = "a, b', HEADER, *rows[:warm_up]]
        lines += ["# Adaptation terminated", "# Step size = 0.3", "# 1.1, 0.9, 1.2"] * marker
        lines += [*rows[warm_up:], "# ", "#  Elapsed Time: 0.01 seconds (Warm-up)", "# "]
        paths.append(folder / f"output_{chain + 1}.csv")
        paths[-1].write_text("\n".join(lines) + "\n")
        kept.append(mu[warm_up:])
    return paths, np.concatenate(kept)
