import pytest

from prepspark.storage import models


@pytest.fixture(autouse=True)
def no_session(monkeypatch):
    """As in a service, though other tests have started Spark."""
    monkeypatch.setattr(models, "active_session", lambda: None)
