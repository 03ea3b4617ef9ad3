# The Java that Nessie needs, and that everything else uses on a machine that lacks a JDK or Maven.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - maven
