find_package(Freetype REQUIRED)
find_file(TILESEG_FONT_FILE DejaVuSans.ttf REQUIRED
          PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/dejavu-sans-fonts
          DOC "The TrueType font that is built in for previews")
target_sources(tileseg_io PRIVATE
  canvas.cpp
  dicom_results.cpp
  float_images.cpp
  mask.cpp
  output_plan.cpp
  preview.cpp
  preview_planes.cpp
  probability_store.cpp
  saved_probabilities.cpp
  statistics.cpp
  dicom/contours.cpp
  dicom/metadata.cpp
  dicom/result_object.cpp
  dicom/segment_planes.cpp
  dicom/segmentation.cpp
  dicom/structure_set.cpp)
set_source_files_properties(dicom/result_object.cpp TARGET_DIRECTORY tileseg_io PROPERTIES
  COMPILE_DEFINITIONS TILESEG_VERSION="${PROJECT_VERSION}")
set_source_files_properties(canvas.cpp TARGET_DIRECTORY tileseg_io PROPERTIES
  COMPILE_DEFINITIONS TILESEG_FONT_FILE="${TILESEG_FONT_FILE}"
  INCLUDE_DIRECTORIES "${FREETYPE_INCLUDE_DIRS}")
target_link_libraries(tileseg_io PRIVATE ${FREETYPE_LIBRARIES})
