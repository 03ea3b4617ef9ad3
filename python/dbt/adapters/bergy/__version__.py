"""Where dbt looks for an adapter's version."""

import bergy

version = bergy.__version__
