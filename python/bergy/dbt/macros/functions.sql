{# dbt's cross-database macros, where its default is not DuckDB's SQL. #}

{% macro bergy__current_timestamp() %}now(){% endmacro %}

{% macro bergy__snapshot_get_time() %}cast(now() as timestamp){% endmacro %}

{% macro bergy__snapshot_string_as_time(timestamp) %}cast({{ bergy_text(timestamp) }} as timestamp){% endmacro %}

{% macro bergy__type_float() %}{{ return('double') }}{% endmacro %}

{% macro bergy__safe_cast(field, type) %}
  {# Unit tests make their rows with this, and a mistyped value there must not become a null. #}
  {{ 'cast' if model.resource_type == 'unit_test' else 'try_cast' }}({{ field }} as {{ type }})
{% endmacro %}

{% macro bergy__date(year, month, day) %}make_date({{ year }}, {{ month }}, {{ day }}){% endmacro %}

{% macro bergy__dateadd(datepart, interval, from_date_or_timestamp) -%}
  ({{ bergy_as_time(from_date_or_timestamp) }} + cast({{ interval }} as bigint) * interval '1 {{ datepart }}')
{%- endmacro %}

{# Counts the boundaries between the two. DuckDB's weeks are any seven days, so those are counted from Monday. #}
{% macro bergy__datediff(first_date, second_date, datepart) -%}
  {%- set first, second = bergy_as_time(first_date), bergy_as_time(second_date) -%}
  {%- if datepart | lower == 'week' -%}
    (date_diff('day', date_trunc('week', {{ first }}), date_trunc('week', {{ second }})) // 7)
  {%- else -%}
    date_diff('{{ datepart }}', {{ first }}, {{ second }})
  {%- endif -%}
{%- endmacro %}

{# DuckDB does not guess that a bare string is a time. #}
{% macro bergy_as_time(expression) -%}
  {{ 'timestamp ' ~ expression if modules.re.fullmatch("'[^']*'", expression | trim) else '(' ~ expression ~ ')' }}
{%- endmacro %}

{% macro bergy__listagg(measure, delimiter_text, order_by_clause, limit_num) -%}
  {%- if limit_num -%}
    array_to_string((list({{ measure }} {{ order_by_clause or '' }}) filter (where {{ measure }} is not null))[1:{{ limit_num }}], {{ delimiter_text }})
  {%- else -%}
    string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }})
  {%- endif -%}
{%- endmacro %}
