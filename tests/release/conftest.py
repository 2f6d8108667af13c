"""`make release-check` runs this folder. `make test` leaves it out."""

import pytest
from releases import MODELS, build_release


@pytest.fixture(scope="session", params=MODELS)
def release(request):
    return build_release(request.param)
