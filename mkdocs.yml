# `make docs` builds this with Zensical, after tools/manual.py has gathered the pages of docs/.
site_name: prepspark
site_description: scikit-learn's preprocessing for tables too big for one machine, on Apache Spark
docs_dir: site-source
site_dir: site

theme:
  font: false  # the default fonts would be fetched from Google
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - navigation.tabs.sticky
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: lucide/sun, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: lucide/moon, name: Switch to light mode}
extra_css: [site.css]

nav:
  - Getting started:
      - Overview: index.md
      - Installing: installing.md
      - Tutorial: tutorial.md
  - Guide:
      - A daily job: daily-job.md
      - A monthly refit: refitting.md
      - Checking for drift: drift.md
      - Profiles and reports: report.md
      - Running on a cluster: deploying.md
      - Databricks: databricks.md
      - Airflow: airflow.md
      - Coming from MLlib: mllib.md
      - Coming from scikit-learn: sklearn.md
      - Serving: serving.md
      - Serving with MLflow: mlflow.md
      - Serving as SQL: sql.md
      - Your own steps: extending.md
  - Reference:
      - Python API:
          - Pipelines and models: api.md
          - Steps and their options: api-steps.md
          - MLlib, scikit-learn and MLflow: api-integrations.md
          - The parts of a step: api-extend.md
      - Steps by example:
          - steps.md
          - formulas.md
          - transforms.md
          - Rules that all steps share: meaning.md
      - Jobs:
          - config.md
          - reading.md
          - tables.md
      - Releases:
          - platforms.md
          - CHANGELOG.md
  - How it works:
      - architecture.md
      - storage.md
      - performance.md

validation:
  invalid_links: true
  invalid_link_anchors: true

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [tools/parameter_types.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
