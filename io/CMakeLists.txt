set(ITK_NO_IO_FACTORY_REGISTER_MANAGER ON)
set(itk_modules ITKGDCM ITKIOBMP ITKIOGIPL ITKIONRRD ITKIOPNG ITKNrrdIO)
find_package(ITK 5.2 REQUIRED COMPONENTS ${itk_modules})
find_path(TILESEG_BOOST_HEADERS boost/tokenizer.hpp REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(TBB REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tileseg_io STATIC)
add_library(tileseg::io ALIAS tileseg_io)
# Some of the lower layers' own headers serve here too: those for zip files, JSON and SHA-256, and
# those for boxes, blocks and splines.
target_include_directories(tileseg_io PUBLIC include PRIVATE src ${PROJECT_SOURCE_DIR}/models/src
                                                             ${PROJECT_SOURCE_DIR}/engine/src)
target_include_directories(tileseg_io SYSTEM PRIVATE ${ITK_INCLUDE_DIRS} ${TILESEG_BOOST_HEADERS})
target_link_libraries(tileseg_io PUBLIC tileseg_models
                      PRIVATE ${ITK_LIBRARIES} nlohmann_json::nlohmann_json
                              OpenSSL::Crypto PNG::PNG TBB::tbb TIFF::TIFF ZLIB::ZLIB tileseg_libzip)

# Each folder may include only those before it. The lint step holds them to that.
foreach(folder files formats scan labels task outputs cases batch tools)
  add_subdirectory(src/${folder})
endforeach()
