{# dbt's own drops the stored failures of the last run, which a branch refuses. If it does not see them, it replaces them. #}
{% materialization test, adapter='bergy' %}
  {% if should_store_failures() %}
    {% set stored = adapter.get_relation(database, schema, model.alias) %}
    {% if stored and stored.type == (config.get('store_failures_as') or 'table') %}
      {% do adapter.cache_dropped(stored) %}
    {% endif %}
  {% endif %}
  {{ return(dbt.materialization_test_default()) }}
{% endmaterialization %}
