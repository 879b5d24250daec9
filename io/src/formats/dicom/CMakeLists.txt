target_sources(tileseg_io PRIVATE dicom_header.cpp dicom_series.cpp)
