name: dbt_bergy
config-version: 2
macro-paths: [macros]
