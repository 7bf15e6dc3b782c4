site_name: maxmargin
site_description: Fast support vector machines, with a certificate of optimality for every fit
# The pages open from a folder too, and load nothing from the network.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  constructors.py
  __pycache__/
extra_css: [manual.css]
markdown_extensions:
  - codehilite: { guess_lang: false, noclasses: true }
  - toc: { permalink: "#" }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/constructors.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            inherited_members: true
            filters: ["!^_", "!_$", "!_request$", "!^get_metadata_routing$"]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Guide: guide.md
  - Python:
      - estimators.md
      - kernel.md
      - linear.md
      - Structured outputs: structured.md
      - tuning.md
      - plots.md
      - examples.md
      - deployment.md
      - api.md
  - Shell and files:
      - command-line.md
      - formats.md
  - From other tools:
      - existing-code.md
      - scikit-learn: scikit-learn.md
      - LIBSVM, LIBLINEAR, SVMlight: old-tools.md
  - Speed and design:
      - performance.md
      - scale.md
      - gpu.md
      - cluster.md
      - compiled-code.md
      - architecture.md
