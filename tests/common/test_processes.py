"""How many cores elman takes."""

from unittest.mock import Mock

import pytest

import elman
from elman._common.processes import cores
from elman._kinds.symbols import covariates
from support import WORDS


@pytest.fixture
def one_core(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    cores.cache_clear()
    yield
    cores.cache_clear()


def test_a_limit_holds_for_edit_distances_too(one_core, monkeypatch):
    cdist = Mock(wraps=covariates.cdist)
    monkeypatch.setattr(covariates, "cdist", cdist)
    elman.train(WORDS, network="kneser-ney").score(WORDS, covariates=True)
    assert cores() == 1
    assert cdist.call_args.kwargs["workers"] == 1
