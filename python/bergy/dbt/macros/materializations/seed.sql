{# One commit, so that no reader sees the table empty, and a bad value leaves the old rows. #}
{% materialization seed, adapter='bergy' %}
  {% set existing, relation = load_cached_relation(this), this.incorporate(type='table') %}
  {% if existing and existing.is_view %}
    {% do exceptions.raise_compiler_error('Cannot seed to ' ~ existing ~ ', it is a view') %}
  {% endif %}
  {% set seed = load_agate_table() %}
  {% do store_result('agate_table', response='OK', agate_table=seed) %}
  {% set types = config.get('column_types') or {} %}
  {% do bergy_prepare(existing, relation) %}

  {% set no_rows %}
    select {% for name in seed.column_names -%}
      cast(null as {{ types.get(name) or adapter.convert_type(seed, loop.index0) }})
        as {{ adapter.quote_seed_column(name, config.get('quote_columns')) }}{{ ', ' if not loop.last }}
    {%- endfor %} limit 0
  {% endset %}
  {% set is_new = not existing or should_full_refresh() %}
  {% set script %}
    begin;
    {{ bergy_rebuild_sql(existing, relation, no_rows) if is_new else 'truncate table ' ~ relation }};
    insert into {{ relation }} ({{ get_seed_column_quoted_csv(model, seed.column_names) }})
    select {% for name in seed.column_names %}unnest(cast(? as text[])){{ ', ' if not loop.last }}{% endfor %};
    commit
  {% endset %}
  {% do adapter.add_query(script, bindings=adapter.seed_columns(seed)) %}

  {% set code = 'CREATE' if should_full_refresh() else 'INSERT' %}
  {% call noop_statement('main', code ~ ' ' ~ seed.rows | length, code, seed.rows | length) %}{{ script }}{% endcall %}
  {{ return(bergy_finish(relation)) }}
{% endmaterialization %}
