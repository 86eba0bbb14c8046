site_name: cliquecut
theme: readthedocs
strict: true
validation: { anchors: warn }
exclude_docs: make_commands.py
nav:
  - Tutorial: index.md
  - Guides:
      - segmenting.md
      - probabilities.md
      - strokes.md
      - stereo.md
      - meshes.md
      - cliques.md
      - label-costs.md
      - recipes.md
      - large.md
      - migrating.md
      - examples.md
  - Explanation:
      - solvers.md
      - papers.md
      - algorithms.md
      - architecture.md
      - benchmarks.md
  - Reference:
      - deploying.md
      - modelling.md
      - commands.md
      - images.md
      - formats.md
      - limits.md
      - api.md
      - changelog.md
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: { show_source: false, show_root_heading: true, show_root_full_path: false, merge_init_into_class: true }
