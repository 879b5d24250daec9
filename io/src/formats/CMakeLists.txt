target_sources(tileseg_io PRIVATE
  data_file.cpp
  formats.cpp
  itk_formats.cpp
  itk_session.cpp
  nifti.cpp
  nifti_geometry.cpp
  nrrd.cpp
  png.cpp
  stored_image.cpp
  tiff.cpp
  tiff_description.cpp)
