{% materialization incremental, adapter='bergy' %}
  {% set existing, relation = load_cached_relation(this), this.incorporate(type='table') %}
  {% set strategy = config.get('incremental_strategy') or 'default' %}
  {% set strategy_sql = adapter.get_incremental_strategy_macro(context, strategy) %}
  {% do bergy_prepare(existing, relation) %}

  {% if not existing or existing.is_view or should_full_refresh() %}
    {% call statement('main') %}{{ bergy_rebuild_sql(existing, relation, sql) }}{% endcall %}
  {% else %}
    {% set new_rows = make_temp_relation(relation) %}
    {% do run_query(get_create_table_as_sql(true, new_rows, sql)) %}
    {% set on_change = incremental_validate_on_schema_change(config.get('on_schema_change'), default='ignore') %}
    {% set columns = process_schema_changes(on_change, new_rows, existing) or adapter.get_columns_in_relation(existing) %}
    {% call statement('main') %}
      {{ strategy_sql({
        'target_relation': relation,
        'temp_relation': new_rows,
        'unique_key': config.get('unique_key'),
        'dest_columns': columns,
        'incremental_predicates': config.get('predicates') or config.get('incremental_predicates'),
      }) }}
    {% endcall %}
    {% if strategy == 'insert_overwrite' %}
      {% do run_query('reset spark.sql.sources.partitionOverwriteMode') %}
    {% endif %}
  {% endif %}
  {{ return(bergy_finish(relation)) }}
{% endmaterialization %}

{% macro bergy__get_incremental_default_sql(arg_dict) %}
  {{ return((get_incremental_merge_sql if arg_dict.unique_key else get_incremental_append_sql)(arg_dict)) }}
{% endmacro %}

{% macro bergy__get_incremental_insert_overwrite_sql(arg_dict) %}
  {% set relation, terms = arg_dict.target_relation, bergy_partition_terms() %}
  {% if terms and not adapter.is_partitioned_by(relation, terms) %}
    {% do exceptions.raise_compiler_error(
      relation ~ ' is not partitioned by ' ~ terms | join(', ') ~ ', so insert_overwrite would replace other rows than '
      ~ 'the model means. Run it once with --full-refresh.') %}
  {% endif %}
  {% set columns = get_quoted_csv(arg_dict.dest_columns | map(attribute='name')) %}
  set spark.sql.sources.partitionOverwriteMode = dynamic;
  insert overwrite {{ relation }} ({{ columns }}) select {{ columns }} from {{ arg_dict.temp_relation }}
{% endmacro %}
