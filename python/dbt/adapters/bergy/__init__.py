"""Where dbt looks for `type: bergy`. The folders above are dbt's own, so they must have no `__init__.py` here."""

from bergy.dbt import Plugin

__all__ = ["Plugin"]
