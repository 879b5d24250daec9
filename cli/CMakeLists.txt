find_package(CLI11 2.2 REQUIRED)

add_executable(tileseg arguments.cpp main.cpp progress.cpp result_commands.cpp)
target_compile_definitions(tileseg PRIVATE TILESEG_VERSION="${PROJECT_VERSION}")
target_link_libraries(tileseg PRIVATE tileseg_io CLI11::CLI11)
