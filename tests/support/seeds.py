"""Runs a test of random histories for each seed that BERGY_SEEDS names, such as 7 or 0-99."""

import os

import pytest

_first, _, _last = os.environ.get("BERGY_SEEDS", "0").partition("-")
for_each_seed = pytest.mark.parametrize("seed", range(int(_first), int(_last or _first) + 1))
