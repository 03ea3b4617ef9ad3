{# What every materialization does around its own statements. #}

{% macro bergy_prepare(existing, relation) %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}
  {% if existing and existing.type != relation.type %}
    {% do adapter.drop_relation(existing) %}
  {% endif %}
{% endmacro %}

{% macro bergy_finish(relation) %}
  {% do apply_grants(relation, config.get('grants'), should_revoke=false) %}
  {% if relation.is_table %}
    {% do persist_docs(relation, model) %}
  {% endif %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do adapter.commit() %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
  {{ return({'relations': [relation]}) }}
{% endmacro %}

{# dbt's own sends a COMMIT first, which fails when no transaction is open. #}
{% macro run_hooks(hooks, inside_transaction=true) %}
  {% for hook in hooks if hook.transaction == inside_transaction %}
    {% set sql = render(hook.sql) | trim %}
    {% if sql %}
      {% call statement() %}{{ sql }}{% endcall %}
    {% endif %}
  {% endfor %}
{% endmacro %}
