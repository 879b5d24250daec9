# The targets also run, on seeded inputs, in the ordinary test programs. `run` builds the fuzzers.
target_sources(engine_tests PRIVATE torch_stamp.cpp stamp_properties_test.cpp)
target_sources(models_tests PRIVATE checkpoint.cpp plans.cpp model_properties_test.cpp)
target_sources(io_tests PRIVATE input_file.cpp input_properties_test.cpp)
target_sources(io_tests PRIVATE image_header.cpp ome_metadata.cpp task_file.cpp)

add_library(fuzz_entry OBJECT entry.cpp one_thread.cpp)
target_include_directories(fuzz_entry PRIVATE ${PROJECT_SOURCE_DIR}/tests
                                              ${PROJECT_SOURCE_DIR}/engine/include)
target_compile_definitions(fuzz_entry PRIVATE TILESEG_FUZZ_TARGET=fuzz_plans)
