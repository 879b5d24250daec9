find_package(CLI11 2.2 REQUIRED)

add_executable(tileseg arguments.cpp main.cpp predict_command.cpp progress.cpp result_commands.cpp)
target_compile_definitions(tileseg PRIVATE TILESEG_VERSION="${PROJECT_VERSION}")
target_link_libraries(tileseg PRIVATE tileseg_io CLI11::CLI11)
# CLI11 is most of what these two compile, and runs once.
set_source_files_properties(arguments.cpp result_commands.cpp PROPERTIES COMPILE_OPTIONS -O0)
