set(ITK_NO_IO_FACTORY_REGISTER_MANAGER ON)
set(itk_modules ITKGDCM ITKIOBMP ITKIOGIPL ITKIOMeta ITKIONRRD ITKIOPNG ITKNrrdIO)
find_package(ITK 5.2 REQUIRED COMPONENTS ${itk_modules})
find_path(TILESEG_BOOST_HEADERS boost/tokenizer.hpp REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tileseg_io STATIC
  src/cases.cpp
  src/channel_names.cpp
  src/csv_text.cpp
  src/input_folder.cpp
  src/input_identity.cpp
  src/inspect_scan.cpp
  src/manifest.cpp
  src/orientation.cpp
  src/plausibility.cpp
  src/scan.cpp
  src/scan_planner.cpp
  src/scan_view.cpp
  src/staged_files.cpp
  src/training_orientation.cpp
  src/validation_masks.cpp)
# It reads a zipped model with the models' own ZipArchive.
set_source_files_properties(src/validation_masks.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/models/src)
add_subdirectory(src/files)
add_subdirectory(src/formats)
add_subdirectory(src/formats/dicom)
add_library(tileseg::io ALIAS tileseg_io)
target_include_directories(tileseg_io PUBLIC include PRIVATE src)
target_include_directories(tileseg_io SYSTEM PRIVATE ${ITK_INCLUDE_DIRS} ${TILESEG_BOOST_HEADERS})
target_link_libraries(tileseg_io PUBLIC tileseg_models
                      PRIVATE ${ITK_LIBRARIES} nlohmann_json::nlohmann_json TIFF::TIFF
                              PNG::PNG ZLIB::ZLIB tileseg_libzip)
add_subdirectory(src/batch)
add_subdirectory(src/cohort)
add_subdirectory(src/results)
