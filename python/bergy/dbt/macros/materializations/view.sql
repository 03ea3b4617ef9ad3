{% materialization view, adapter='bergy' %}
  {% set relation = this.incorporate(type='view') %}
  {% do bergy_prepare(load_cached_relation(this), relation) %}
  {% call statement('main') %}{{ get_create_view_as_sql(relation, sql) }}{% endcall %}
  {{ return(bergy_finish(relation)) }}
{% endmaterialization %}
