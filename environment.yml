# The CPU build. `./run` creates this environment on first use.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.14=cpu_mkl*
  - libitk-devel=5.4
  - tbb-devel
  - nlohmann_json=3.12
  - onednn=3.*=omp*
  - libhwy=1.4
  - dcmtk=3.7
  - libcurl
  - libzip
  - openssl
  - libboost-headers
  - freetype
  - font-ttf-dejavu-sans-mono  # holds the whole family
  - libpng
  - libtiff
  - zlib
  - bzip2
  - blosc=1
  - zstd
  - expat
  - cli11=2
  # For the Python package and its tests.
  - python=3.13
  - pytorch=2.14
  - numpy
  - nanobind=2
  - pip
  - pytest
  # For building.
  - gtest
  - gmock
  - cxx-compiler
  - sysroot_linux-64=2.28  # the oldest glibc on which the wheel runs
  - cmake
  - ninja
  - ccache
