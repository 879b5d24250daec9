find_package(ZLIB REQUIRED)
tileseg_add_tests(cli SOURCES choice_test.cpp cohort_test.cpp command_line_test.cpp messages_test.cpp
                              large_volumes_test.cpp overwriting_test.cpp passes_test.cpp
                              result_commands_test.cpp study_test.cpp tasks_test.cpp
                              totalsegmentator_test.cpp
                              ${PROJECT_SOURCE_DIR}/cli/messages.cpp
                  LIBRARIES tileseg_io nlohmann_json::nlohmann_json tileseg_libzip ZLIB::ZLIB)
target_include_directories(cli_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(cli_tests PRIVATE TILESEG_PROGRAM="$<TARGET_FILE:tileseg>")
add_dependencies(cli_tests tileseg)
