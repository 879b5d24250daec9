find_package(BZip2 REQUIRED)
target_link_libraries(tileseg_io PRIVATE BZip2::BZip2)
target_sources(tileseg_io PRIVATE
  captured_messages.cpp
  data_file.cpp
  data_header.cpp
  formats.cpp
  itk_formats.cpp
  itk_session.cpp
  meta_image.cpp
  nifti.cpp
  nifti_geometry.cpp
  nrrd.cpp
  packed_bitmap.cpp
  png.cpp
  stored_image.cpp
  tiff.cpp
  tiff_description.cpp
  unpack.cpp)
