# The CUDA build, which runs on the CPU too. `./run` creates this environment on first use.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.10=cuda130*
  - cuda-version=13.0
  # The build of 9.20 lacks one of the libraries that cuDNN loads at run time.
  - libcudnn=9.19
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-libraries-dev
  - cuda-nvtx-dev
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
  - gtest
  - gmock
  - cxx-compiler
  - cmake
  - ninja
  - ccache
