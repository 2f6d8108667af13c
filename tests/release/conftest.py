"""`make release-check` runs this folder. `make test` leaves it out."""

import pytest
from releases import COMMITS, build_release


@pytest.fixture(scope="session", params=COMMITS)
def release(request):
    return build_release(request.param)
