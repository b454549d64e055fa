import pytest

import elman
import verification
from support import WORDS

# Before the test modules are collected, so that a pass which they import is the wrapped one.
verification.install()


@pytest.fixture(scope="session", autouse=True)
def _shared_cache(pytestconfig):
    """All workers and runs share compiled code, and leave the user's own cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ELMAN_CACHE_DIR", str(pytestconfig.cache.mkdir("compiled")))
        yield


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    (path := tmp_path_factory.mktemp("words") / "words.txt").write_text("\n".join(WORDS))
    return elman.train(path, hidden=12, epochs=40, dropout=0)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    model.save(path)
    return path


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from browsing import opened_browser  # the lowest versions are tried without Selenium

    with opened_browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened
