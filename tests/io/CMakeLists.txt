find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
tileseg_add_tests(io
  SOURCES parity_test.cpp scan_test.cpp
  LIBRARIES tileseg_io nlohmann_json::nlohmann_json tileseg_libzip PNG::PNG TIFF::TIFF)
target_include_directories(io_tests PRIVATE ${PROJECT_SOURCE_DIR}/models/src)
add_subdirectory(batch)
add_subdirectory(results)
