{% materialization table, adapter='bergy' %}
  {% set existing, relation = load_cached_relation(this), this.incorporate(type='table') %}
  {% do bergy_prepare(existing, relation) %}
  {% call statement('main') %}{{ bergy_rebuild_sql(existing, relation, sql) }}{% endcall %}
  {{ return(bergy_finish(relation)) }}
{% endmaterialization %}
