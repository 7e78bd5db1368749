import pytest
from cupola import cuda


@pytest.fixture(autouse=True)
def quiet_launches(monkeypatch):
    monkeypatch.setattr(cuda.config, "CUDA_LOW_OCCUPANCY_WARNINGS", 0)
    monkeypatch.setattr(cuda.config, "CUDA_WARN_ON_IMPLICIT_COPY", 0)
