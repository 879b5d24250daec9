# The CPU build with its LibTorch backend and its Python package. `./run package` builds it.
package:
  name: tileseg
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    - >-
      cmake -S . -B build/conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DCMAKE_PREFIX_PATH="$PREFIX" -DTILESEG_TESTS=OFF -DTILESEG_PYTHON=ON
      -DPython_EXECUTABLE="$PYTHON"
    - cmake --build build/conda --parallel "$CPU_COUNT" --target install

requirements:
  build:
    - gxx_linux-64 15.*
    - sysroot_linux-64 2.28.*
    - cmake
    - ninja
  host:
    - libtorch 2.14.* cpu_mkl*
    - libitk-devel 5.4.*
    - tbb-devel
    - nlohmann_json 3.12.*
    - onednn 3.* omp*
    - libhwy 1.4.*
    - dcmtk 3.7.*
    - libcurl
    - libzip
    - openssl
    - libboost-headers
    - freetype
    - font-ttf-dejavu-sans-mono
    - libpng
    - libtiff
    - zlib
    - bzip2
    - blosc 1.*
    - zstd
    - expat
    - cli11 2.*
    - python 3.13.*
    - nanobind 2.*
  run:
    - libtorch * cpu_mkl*
    - ${{ pin_compatible("libitk", upper_bound="x.x") }}
    - onednn * omp*
    - numpy

tests:
  - script:
      - tileseg demo
      - tileseg doctor
      - python -c "import tileseg; assert tileseg._runtime.BACKEND.exists()"

about:
  summary: Runs trained nnU-Net v2 models from their unchanged folders
  license: Apache-2.0
  license_file: [LICENSE, NOTICE]
