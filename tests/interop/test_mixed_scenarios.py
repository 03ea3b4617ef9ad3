"""Every scenario, with Spark and bergy taking turns on one warehouse."""

import pytest

from scenarios.run import PASSES, play, scenarios, waiting


@pytest.mark.parametrize(("writer", "reader"), PASSES["mixed"])
@pytest.mark.parametrize("name", [name for name in scenarios() if name not in waiting()])
def test_scenario_gives_the_recorded_results(name, writer, reader, tmp_path):
    play(scenarios()[name], writer, reader, tmp_path)
