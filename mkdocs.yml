site_name: jetlens
site_dir: site
strict: true
use_directory_urls: false  # so that the pages open from a folder, with no server
exclude_docs: |
  *.py
  *.atlas/
  __pycache__/

theme:
  name: material
  font: false  # the reader's own fonts, so that a page fetches nothing from elsewhere
  features: [navigation.sections, content.code.copy, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Your jets:
      - Formats: formats.md
      - Atlases: atlas.md
      - Observables: observables.md
      - Simulation: simulation.md
      - Speed and scale: scale.md
  - Looking at them:
      - The embedding: embedding.md
      - The dashboard: dashboard.md
      - Serving: serving.md
      - Plots: plots.md
  - Detectors:
      - Per-jet detectors: detectors.md
      - Your own network: networks.md
      - Comparing detectors: detector-comparison.md
      - Breadth: breadth.md
      - The detector card: card.md
      - The area-adjusted ROC: area-roc.md
  - Searching for a resonance:
      - Hunting for a bump: hunting.md
      - From an excess to its jets: excess.md
      - From no excess to a limit: limits.md
      - The methods: resonant.md
  - Look-up:
      - Glossary: glossary.md
      - Python reference: reference.md
      - Development: development.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, dashboard]
          options:
            extensions: ["docs/hooks.py:PlainDocstrings"]
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
