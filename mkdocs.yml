site_name: maxmargin
site_description: Fast support vector machines, with a certificate of optimality for every fit
# The pages open from a folder too, and load nothing from the network.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
markdown_extensions:
  - codehilite: { guess_lang: false, noclasses: true }
  - toc: { permalink: "#" }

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
      - api.md
  - Shell and files:
      - command-line.md
      - formats.md
  - From other tools:
      - scikit-learn: scikit-learn.md
      - LIBSVM, LIBLINEAR, SVMlight: old-tools.md
  - Speed and design:
      - performance.md
      - scale.md
      - architecture.md
