"""The adapter for dbt, which needs the extra `bergy[dbt]`. This folder is also the dbt project of its macros."""

from pathlib import Path

from dbt.adapters.base import AdapterPlugin

from ._adapter import BergyAdapter
from ._connections import BergyCredentials

Plugin = AdapterPlugin(BergyAdapter, BergyCredentials, str(Path(__file__).parent), project_name="dbt_bergy")
