"""Gives dbt's own fixtures a warehouse. tools/with_dbt.py runs these tests."""

import pytest

pytest_plugins = ["dbt.tests.fixtures.project"]


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    return {"type": "bergy", "threads": 2, "catalog": "lake", "warehouse": str(tmp_path_factory.mktemp("warehouse"))}


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    """dbt's own fixture writes into the checkout."""
    folder = str(tmp_path_factory.mktemp("logs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder)
        yield folder
