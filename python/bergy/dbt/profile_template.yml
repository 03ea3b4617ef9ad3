# What `dbt init` asks.
fixed:
  type: bergy
prompts:
  warehouse:
    hint: the folder of the embedded catalog
    default: ./warehouse
  schema:
    hint: the namespace for the models
  threads:
    hint: how many models run at once
    type: int
    default: 1
