# The linters, the package builder, and what the conformance suite's checker imports.
channels: [conda-forge, nodefaults]
dependencies:
  - clang=22.1  # for its own headers, which clang-tidy needs
  - clang-format=22.1
  - clang-tools=22.1
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
  - rattler-build=0.63
  - python=3.13
  - numpy
  - nibabel
  - simpleitk
