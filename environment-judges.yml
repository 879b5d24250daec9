# What `./run test judges` checks tileseg's stores, measures and review page with.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - libstdcxx  # The built Python package needs a newer one than the system may have.
  - firefox
  - alsa-lib  # Firefox loads this and GTK even without a screen.
  - gtk3
  - geckodriver
  - pip
  - pip:
      - dask[array]
      - h5py
      - imagecodecs
      - nibabel==5.*
      - ome-zarr-models==1.*
      - pytest
      - selenium==4.*
      - surface-distance==0.1
      - tifffile
      - zarr==3.*
