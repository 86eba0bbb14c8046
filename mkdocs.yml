site_name: cliquecut
theme: readthedocs
strict: true
nav:
  - index.md
  - modelling.md
  - solvers.md
  - incremental.md
  - images.md
  - examples.md
  - large.md
  - formats.md
  - migrating.md
  - limits.md
  - algorithms.md
  - benchmarks.md
  - architecture.md
  - api.md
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
