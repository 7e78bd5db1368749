site_name: Cupola
site_dir: build-manual
theme: readthedocs
strict: true
use_directory_urls: false
hooks: [scripts/manual_hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Overview: README.md
  - tutorial.md
  - installing.md
  - migration.md
  - Python kernels:
      - kernels.md
      - language.md
      - library.md
      - compiling.md
      - tuning.md
      - interop.md
  - Tile kernels:
      - tiles.md
  - Finding faults and time:
      - cpu-device.md
      - debugging.md
      - testing.md
      - profiling.md
  - The object model:
      - core.md
      - graphs.md
      - textures.md
      - system.md
      - bindings.md
      - cpp.md
  - API reference:
      - generated/cuda.md
      - generated/tile.md
      - generated/compute.md
      - generated/types.md
      - generated/core.md
      - generated/graph.md
      - generated/system.md
  - The project:
      - performance.md
      - reliability.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
