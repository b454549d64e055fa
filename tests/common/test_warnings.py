"""A library's warnings are dropped without harm to anybody else's."""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from elman._common.errors import without_warnings


def test_threads_leave_the_filters_as_they_were():
    def stay(seconds):
        with without_warnings("openpyxl"):
            time.sleep(seconds)

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(stay, [0.02, 0.05]))  # the first to come is the first to leave
    assert warnings.filters == before


def test_only_the_named_modules_warnings_are_dropped():
    with pytest.warns(UserWarning) as caught:
        for module in (__name__, "openpyxl"):
            with without_warnings(module):
                warnings.warn(module, stacklevel=1)
    assert [str(each.message) for each in caught] == ["openpyxl"]
