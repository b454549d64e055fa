import pytest

import elman
from pairs import SMALL, verbs


@pytest.fixture(scope="session")
def inflector():
    return elman.train(verbs(400), source="lemma", target="form", tags="tags", epochs=12, **SMALL)


@pytest.fixture(scope="session")
def inflector_path(inflector, tmp_path_factory):
    inflector.save(path := tmp_path_factory.mktemp("mapping") / "verbs.safetensors")
    return path
