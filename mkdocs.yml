site_name: elman
site_description: Small recurrent networks, written as equations
site_dir: build/manual
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # it fetches nothing
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

hooks: [scripts/manual_tables.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/public_docstrings.py]
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false # for entries such as "lengths, seed: As for run"
              warn_unknown_params: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Tutorials:
      - Phonotactics: guide.md
      - Vowel harmony: vowel-harmony.md
      - A wug test: wug-test.md
      - A study of choices: a-study-of-choices.md
      - Your own cell: your-own-cell.md
      - How a network works: explain.md
      - The classic experiments: classics.md
      - Recipes: recipes.md
  - Data and models:
      - Commands: commands.md
      - Files of words: files.md
      - Training: training.md
      - Sweeps: sweeps.md
      - Looking inside: inside.md
      - Mappings: mappings.md
      - Fitting trials: fitting.md
      - Text: text.md
      - Numeric series: series.md
      - Vectors: vectors.md
      - Exports and bridges: exports.md
  - Equations and Python:
      - The notation: notation.md
      - Checking a network: check.md
      - Your own loss: trainer.md
      - Python: python.md
      - Python reference: reference.md
  - Background:
      - Results on real data: results.md
      - Performance: performance.md
      - The model file: model-file.md
      - Platforms: platforms.md
      - Architecture: architecture.md
