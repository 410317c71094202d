import pytest


def slow(*values):
    """Parameters that `make test` leaves to `make test-all`."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]
