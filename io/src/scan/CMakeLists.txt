target_sources(tileseg_io PRIVATE
  channel_names.cpp
  channel_resampling.cpp
  input_identity.cpp
  input_names.cpp
  inspect_scan.cpp
  inspect_studies.cpp
  orientation.cpp
  plausibility.cpp
  properties_file.cpp
  recorded_geometry.cpp
  scan.cpp
  scan_planner.cpp
  scan_view.cpp
  training_orientation.cpp
  validation_masks.cpp
  voxel_size.cpp)
