find_package(CLI11 2.2 REQUIRED)

set(parsing argparse_flags.cpp arguments.cpp result_commands.cpp status_command.cpp
            tasks_command.cpp totalsegmentator_command.cpp)
add_executable(tileseg ${parsing} evaluation_table.cpp main.cpp messages.cpp predict_command.cpp
                       process.cpp progress.cpp try_passes_command.cpp)
set(demo ${CMAKE_INSTALL_DATADIR}/tileseg/demo)
cmake_path(RELATIVE_PATH demo BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
           OUTPUT_VARIABLE demo_from_program)
target_compile_definitions(tileseg PRIVATE TILESEG_VERSION="${PROJECT_VERSION}"
                                           TILESEG_DEMO_FROM_PROGRAM="${demo_from_program}")
target_link_libraries(tileseg PRIVATE tileseg::tileseg CLI11::CLI11)
# CLI11 is most of what these compile, and runs once.
set_source_files_properties(${parsing} PROPERTIES COMPILE_OPTIONS -O0)
tileseg_install(tileseg ${CMAKE_INSTALL_BINDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/models/demo/ DESTINATION ${demo} PATTERN __pycache__ EXCLUDE)

# The program in the build folder finds the demo at the same place as an installed one.
cmake_path(ABSOLUTE_PATH demo_from_program BASE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
           NORMALIZE OUTPUT_VARIABLE demo_in_build)
cmake_path(GET demo_in_build PARENT_PATH data_in_build)
file(MAKE_DIRECTORY ${data_in_build})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/models/demo ${demo_in_build} SYMBOLIC)
