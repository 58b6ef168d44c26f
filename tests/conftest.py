import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from s3_server import only_loopback, s3, s3_server  # noqa: F401

from dscomb import ErrorMatrix, families
from dscomb.kernels import counting

# No deadline: the first call compiles.
settings.register_profile(
    "seeded",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=counting.KERNELS)
def each_kernel(request, monkeypatch):
    monkeypatch.setattr(counting, "KERNEL", request.param)


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


@pytest.fixture
def noisy_stumps():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(131, 3)).round(1)
    return families.stumps(X, X[:, 0] + rng.normal(size=131) > 0)


@pytest.fixture
def cells():
    return np.random.default_rng(1).random((70, 9)) < 0.3


@pytest.fixture
def matrix(cells):
    return ErrorMatrix.from_errors(cells, name="toy")
