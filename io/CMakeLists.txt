set(ITK_NO_IO_FACTORY_REGISTER_MANAGER ON)
set(itk_modules ITKIOBMP ITKIOGIPL ITKIOMeta ITKIONRRD ITKIOPNG)
find_package(ITK 5.2 REQUIRED COMPONENTS ${itk_modules})
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tileseg_io STATIC
  src/cases.cpp
  src/orientation.cpp
  src/scan.cpp
  src/staged_files.cpp
  src/formats/compressed_data.cpp
  src/formats/formats.cpp
  src/formats/itk_formats.cpp
  src/formats/nifti.cpp
  src/formats/nifti_geometry.cpp
  src/formats/png.cpp
  src/formats/stored_image.cpp
  src/formats/tiff.cpp
  src/formats/tiff_description.cpp)
add_library(tileseg::io ALIAS tileseg_io)
target_include_directories(tileseg_io PUBLIC include PRIVATE src)
target_include_directories(tileseg_io SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(tileseg_io PUBLIC tileseg_models
                      PRIVATE ${ITK_LIBRARIES} nlohmann_json::nlohmann_json TIFF::TIFF
                              PNG::PNG ZLIB::ZLIB tileseg_libzip)
add_subdirectory(src/batch)
add_subdirectory(src/results)
