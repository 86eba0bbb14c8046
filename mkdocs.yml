site_name: cliquecut
theme: readthedocs
strict: true
nav:
  - index.md
  - modelling.md
  - solvers.md
  - recipes.md
  - incremental.md
  - images.md
  - segmenting.md
  - probabilities.md
  - examples.md
  - large.md
  - deploying.md
  - formats.md
  - migrating.md
  - limits.md
  - algorithms.md
  - benchmarks.md
  - architecture.md
  - api.md
  - changelog.md
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: { show_source: false, show_root_heading: true, show_root_full_path: false, merge_init_into_class: true }
