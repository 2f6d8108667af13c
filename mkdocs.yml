# `make docs` builds this.
site_name: Lanner
docs_dir: build/site-source
site_dir: build/site
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
markdown_extensions: [pymdownx.superfences, tables, {toc: {permalink: true}}]
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
nav:
  - Lanner: README.md
  - docs/installing.md
  - docs/tutorial.md
  - Guides:
      - docs/labelling.md
      - docs/choosing.md
      - docs/improving.md
      - docs/live-video.md
      - docs/masks.md
      - docs/keypoints.md
      - docs/oriented-boxes.md
      - docs/memory.md
      - docs/gpus.md
      - docs/clusters.md
      - docs/deployment.md
      - examples/README.md
      - docs/switching.md
  - Topics:
      - docs/datasets.md
      - docs/training.md
      - docs/recovery.md
      - docs/weights.md
      - docs/evaluation.md
      - docs/prediction.md
      - docs/libraries.md
      - docs/benchmarks.md
  - Reference:
      - docs/options.md
      - docs/python-reference.md
      - docs/diagnostics.md
      - docs/label-formats.md
      - CHANGELOG.md
  - For contributors:
      - CONTRIBUTING.md
      - contributing/building.md
      - contributing/architecture.md
      - contributing/models.md
      - contributing/formats.md
      - contributing/labelling.md
      - contributing/measurements.md
