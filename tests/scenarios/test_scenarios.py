"""Every scenario, with bergy as both writer and reader."""

import re

import pytest

from scenarios.run import Bergy, Failure, play, scenarios, waiting


@pytest.mark.parametrize("name", [name for name in scenarios() if name not in waiting()])
def test_scenario_gives_the_recorded_results(name, tmp_path):
    play(scenarios()[name], Bergy, Bergy, tmp_path)


@pytest.mark.parametrize(("name", "statement"), waiting().items())
def test_waiting_scenario_stops_at_the_listed_statement(name, statement, tmp_path):
    """If this fails because nothing was raised, take the scenario off waiting.txt."""
    with pytest.raises(Failure, match=rf"\.sql:\d+: .*{re.escape(statement)}.* expected success, got "):
        play(scenarios()[name], Bergy, Bergy, tmp_path)
