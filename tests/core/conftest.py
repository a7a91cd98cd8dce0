import brute_force
import pytest

from jetlens.index.map_index import map_index


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return brute_force.awkward_atlas(tmp_path_factory.mktemp("queries") / "awkward.atlas")


@pytest.fixture(scope="session")
def table(awkward):
    return brute_force.table_of(awkward)


@pytest.fixture(params=list(brute_force.MAPS))
def index(awkward, request):
    return map_index(awkward.store, request.param)


@pytest.fixture
def plane(awkward):
    return map_index(awkward.store, "euclidean")


@pytest.fixture(params=list(brute_force.SELECTIONS))
def selection(request):
    return brute_force.SELECTIONS[request.param]
