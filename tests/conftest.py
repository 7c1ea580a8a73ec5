import logging

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=15,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_progress_bars(monkeypatch):
    """What a command prints must not depend on how busy the machine is."""
    monkeypatch.setattr("symrob.display.progress.DELAY_SECONDS", 3600)


@pytest.fixture(autouse=True)
def the_rules_never_fail(caplog):
    """Users only lose a closed form when a rule crashes or is wrong. Here it fails the test."""
    caplog.set_level(logging.INFO, "symrob")
    yield
    records = [r for r in caplog.get_records("call") if r.name.startswith("symrob")]
    assert not records, "\n".join(map(logging.Formatter().format, records))
