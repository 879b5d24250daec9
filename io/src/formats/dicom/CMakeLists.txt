target_sources(tileseg_io PRIVATE
  dicom_encoding.cpp
  dicom_folder.cpp
  dicom_header.cpp
  dicom_pixels.cpp
  dicom_selection.cpp
  dicom_series.cpp)
