"""Each dialect gives what its engine gave, or an error."""

import pytest

from dialects import cases

ENGINES = sorted(path.name.removesuffix("_cases.txt") for path in cases.HERE.glob("*_cases.txt"))
SHARES = 4


@pytest.mark.parametrize("engine", ENGINES)
def test_every_case_is_recorded(engine):
    assert list(cases.recorded(engine)) == cases.generate(engine), f"run tests/dialects/record_{engine}.py"


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("engine", ENGINES)
def test_no_value_differs_and_no_answer_is_lost(engine, share, tmp_path):
    ask, known, faults = cases.Bergy(engine, tmp_path), cases.known_refusals(engine), []
    for case, wanted in list(cases.recorded(engine).items())[share::SHARES]:
        allowed = known.get(case.name, [])
        differences, refused = cases.replay(case, wanted, ask, allowed)
        faults += differences + [f"{case.name} is now refused for {case.rows[i]}" for i in refused if i not in allowed]
    assert not faults, "\n".join(faults)
