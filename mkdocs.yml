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
  - Get started:
      - Overview: index.md
      - Tutorial: tutorial.md
  - How to:
      - Build an atlas and add scores: atlas.md
      - Use the dashboard: dashboard.md
      - Serve it safely: serving.md
      - Make plots: plots.md
      - Run your own network: networks.md
      - Run a network from weaver or CMS: published-networks.md
      - Compare detectors: detector-comparison.md
      - Make a detector's card: card.md
      - Hunt for a bump: hunting.md
      - Validate a search: validating.md
      - Find the jets of an excess: excess.md
      - Set a limit: limits.md
      - Simulate jets: simulation.md
      - Work at scale: scale.md
  - Concepts:
      - The embedding: embedding.md
      - Breadth: breadth.md
      - The area-adjusted ROC: area-roc.md
      - Per-jet detectors: detectors.md
      - Detectors, ranked: ranking.md
      - Methods that search for a resonance: resonant.md
  - Validation:
      - Inputs and observables: validation-inputs.md
      - The maps: validation-embedding.md
      - Breadth: validation-breadth.md
      - The area ROC: validation-area-roc.md
      - The card: validation-card.md
      - The shipped detectors and probes: validation-detectors.md
      - Networks: validation-networks.md
      - Hunts and limits: validation-search.md
      - The tree paper's results: validation-resonant.md
      - Speed: validation-speed.md
  - Reference:
      - Formats: formats.md
      - Observables: observables.md
      - Python: reference.md
      - Glossary: glossary.md
      - Changelog: changelog.md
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
