{# Creating, changing and dropping tables and views. #}

{% macro bergy_text(value) -%}
  '{{ (value | lower if value is boolean else value | string) | replace("'", "''") }}'
{%- endmacro %}

{% macro bergy_partition_terms() %}
  {% set terms = config.get('partition_by') or [] %}
  {{ return([terms] if terms is string else terms) }}
{% endmacro %}

{% macro bergy_properties() -%}
  ({% for key, value in config.get('properties').items() -%}
    {{ bergy_text(key) }} = {{ bergy_text(value) }}{{ ', ' if not loop.last }}
  {%- endfor %})
{%- endmacro %}

{# The query with the columns of the model's contract, if it has one, which fails at a null that the contract forbids. #}
{% macro bergy_under_contract(sql) %}
  {% set contract = config.get('contract') %}
  {% if not contract or not contract.enforced or model.resource_type != 'model' %}
    {{ return(sql) }}
  {% endif %}
  {% do get_assert_columns_equivalent(sql) %}
  {% do table_columns_and_constraints() %} {# warns of those that are not supported #}
  {% set required = model.constraints | selectattr('type', 'eq', 'not_null') | sum(attribute='columns', start=[]) %}
  select
  {%- for column in model.columns.values() %}
    {%- set name = adapter.quote(column.name) if column.get('quote') else column.name %}
    {% if column.name in required or column.constraints | selectattr('type', 'eq', 'not_null') | list -%}
      case when {{ name }} is null then error({{ bergy_text(column.name ~ ' is null, which its contract forbids') }})
        else {{ name }} end as {{ name }}
    {%- else %}{{ name }}{% endif %}{{ ',' if not loop.last }}
  {%- endfor %}
  from (
    {{ sql }}
  ) as model_subq
{% endmacro %}

{# A table is replaced in place, so it keeps its history. What dbt wants as a temporary table is a temporary view:
   it is read once, by the statement that writes, and leaves nothing in the catalog. #}
{% macro bergy__create_table_as(temporary, relation, sql) -%}
  {{ config.get('sql_header') or '' }}
  {% if temporary -%}
    create or replace temporary view {{ relation.include(database=false, schema=false) }}
  {%- else -%}
    create or replace table {{ relation.render() }}
    {% if bergy_partition_terms() %}partitioned by ({{ bergy_partition_terms() | join(', ') }}){% endif %}
    {% if config.get('properties') %}tblproperties {{ bergy_properties() }}{% endif %}
  {%- endif %}
  as (
    {{ bergy_under_contract(sql) }}
  )
{%- endmacro %}

{# Gives a table the rows of a query, whether or not it exists.
   A branch cannot hold back a replacement that would drop the comments of columns, or a sort order. So there, a table
   that keeps its columns and its partitioning is overwritten. #}
{% macro bergy_rebuild_sql(existing, relation, sql) %}
  {% if existing and existing.is_table and adapter.is_on_branch()
        and adapter.is_partitioned_by(existing, bergy_partition_terms()) %}
    {% set sql = bergy_under_contract(sql) %}
    {% if adapter.get_columns_in_relation(existing) == get_column_schema_from_query(sql, config.get('sql_header')) %}
      {% set overwrite %}
        {{ config.get('sql_header') or '' }}
        {% if config.get('properties') %}alter table {{ relation }} set tblproperties {{ bergy_properties() }};{% endif %}
        set spark.sql.sources.partitionOverwriteMode = static;
        insert overwrite {{ relation }} select * from (
          {{ sql }}
        )
      {% endset %}
      {{ return(overwrite) }}
    {% endif %}
  {% endif %}
  {{ return(get_create_table_as_sql(false, relation, sql)) }}
{% endmacro %}

{# A view gets its comments only when it is created. #}
{% macro bergy__create_view_as(relation, sql) -%}
  {{ config.get('sql_header') or '' }}
  {% if config.get('contract') and config.get('contract').enforced %}{% do get_assert_columns_equivalent(sql) %}{% endif %}
  create or replace view {{ relation.render() }}
  {% if config.persist_column_docs() and model.columns -%}
    ({% for column in get_column_schema_from_query(sql, config.get('sql_header')) %}
      {%- set described = model.columns.values() | selectattr('description') | list %}
      {{ column.quoted }}
      {%- for each in described if each.name | lower == column.name | lower %} comment {{ bergy_text(each.description) }}{% endfor %}
      {{- ',' if not loop.last }}
    {%- endfor %})
  {%- endif %}
  {% if config.persist_relation_docs() and model.description %}comment {{ bergy_text(model.description) }}{% endif %}
  as (
    {{ sql }}
  )
{%- endmacro %}

{# dbt's own gives the text "None" if the profile names no catalog. #}
{% macro bergy__generate_database_name(custom_database_name=none, node=none) %}
  {{ return(custom_database_name or target.database) }}
{% endmacro %}

{# Without a catalog, the database that a snapshot passes is undefined. #}
{% macro bergy__get_or_create_relation(database, schema, identifier, type) %}
  {{ return(dbt.default__get_or_create_relation(database or none, schema, identifier, type)) }}
{% endmacro %}

{% macro bergy__get_columns_in_relation(relation) %}
  {{ return(adapter.get_columns_in_relation(relation)) }}
{% endmacro %}

{% macro bergy__make_temp_relation(base_relation, suffix) %}
  {{ return(api.Relation.create(identifier=base_relation.identifier ~ suffix, type='view')) }}
{% endmacro %}

{% macro bergy__drop_table(relation) -%}
  drop table if exists {{ relation.render() }}
{%- endmacro %}

{% macro bergy__drop_view(relation) -%}
  drop view if exists {{ relation.render() }}
{%- endmacro %}

{% macro bergy__rename_relation(from_relation, to_relation) %}
  {% do run_query('alter ' ~ (from_relation.type or 'table') ~ ' ' ~ from_relation ~ ' rename to ' ~ to_relation) %}
{% endmacro %}

{% macro bergy__alter_column_type(relation, column_name, new_column_type) %}
  {% call statement('alter_column_type') %}
    alter table {{ relation.render() }} alter column {{ adapter.quote(column_name) }} type {{ new_column_type }}
  {% endcall %}
{% endmacro %}

{% macro bergy__alter_relation_add_remove_columns(relation, add_columns, remove_columns) %}
  {% call statement('alter_columns') %}
    begin;
    {% for column in add_columns or [] %}
      alter table {{ relation.render() }} add column {{ column.quoted }} {{ column.data_type }};
    {% endfor %}
    {% for column in remove_columns or [] %}
      alter table {{ relation.render() }} drop column {{ column.quoted }};
    {% endfor %}
    commit
  {% endcall %}
{% endmacro %}

{% macro bergy__alter_relation_comment(relation, comment) %}
  comment on table {{ relation.render() }} is {{ bergy_text(comment) }}
{% endmacro %}

{% macro bergy__alter_column_comment(relation, columns) %}
  begin;
  {% for name, column in columns.items() if column.description %}
    comment on column {{ relation.render() }}.{{ adapter.quote(name) }} is {{ bergy_text(column.description) }};
  {% endfor %}
  commit
{% endmacro %}

{% macro bergy__apply_grants(relation, grant_config, should_revoke) %}
  {% if grant_config %}
    {% do exceptions.warn('bergy has no grants, so those of ' ~ relation ~ ' were not applied. Set them in the catalog.') %}
  {% endif %}
{% endmacro %}
