"""A quick sample of the problems that `run.py` tries by the thousand."""

import importlib

import pytest

SEEDS = {
    "parameters": range(14),
    "classes": range(8),
    "best": range(10),
    "draws": range(20),
    "files": range(20),
}


@pytest.mark.parametrize("name, seed", [(n, seed) for n, seeds in SEEDS.items() for seed in seeds])
def test_the_interfaces_agree(name, seed):
    importlib.import_module(f"cross_check.{name}").check(seed)
