find_package(GTest REQUIRED)

# One program for each layer. The tests may reach into the layer's private headers.
function(tileseg_add_tests layer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${layer}_tests ${arg_SOURCES})
  target_include_directories(${layer}_tests PRIVATE . ${PROJECT_SOURCE_DIR}/${layer}/src)
  target_compile_definitions(${layer}_tests PRIVATE TILESEG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # The tests' own code is not hot, and compiles twice as fast this way.
  target_compile_options(${layer}_tests PRIVATE -O0)
  target_link_libraries(${layer}_tests PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
endfunction()

tileseg_add_tests(engine
  SOURCES engine/backend_test.cpp engine/hand_off_test.cpp engine/image_test.cpp
          engine/predictor_test.cpp engine/simulated_device.cpp engine/window_test.cpp
  LIBRARIES tileseg_synthetic torch)
if(TILESEG_ENGINE_ONLY)
  return()
endif()

find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
tileseg_add_tests(models
  SOURCES models/checkpoint_test.cpp models/model_folder_test.cpp models/pickle_test.cpp
  LIBRARIES tileseg_models nlohmann_json::nlohmann_json tileseg_libzip)
tileseg_add_tests(io
  SOURCES io/batch_test.cpp io/memory_test.cpp io/parity_test.cpp io/scan_test.cpp
  LIBRARIES tileseg_io tileseg_libzip PNG::PNG TIFF::TIFF)
target_include_directories(io_tests PRIVATE ${PROJECT_SOURCE_DIR}/models/src)
tileseg_add_tests(cli SOURCES cli/command_line_test.cpp LIBRARIES tileseg_io)
target_compile_definitions(cli_tests PRIVATE TILESEG_PROGRAM="$<TARGET_FILE:tileseg>")
add_dependencies(cli_tests tileseg)
