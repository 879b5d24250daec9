execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
set(TILESEG_PYTHON_DIR
    lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/tileseg
    CACHE STRING "Where the Python package is installed, below the prefix")

nanobind_add_module(tileseg_python NB_SUPPRESS_WARNINGS native/module.cpp native/tensors.cpp)
set_target_properties(tileseg_python PROPERTIES OUTPUT_NAME _native)
target_link_libraries(tileseg_python PRIVATE tileseg::tileseg torch)
tileseg_install(tileseg_python ${TILESEG_PYTHON_DIR})
install(DIRECTORY tileseg/ DESTINATION ${TILESEG_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)

if(SKBUILD)
  # The `tileseg` command. Unlike an entry point, it starts the program without importing torch.
  install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME tileseg)
endif()

# What the package must know before it loads any library.
file(GENERATE OUTPUT build.json CONTENT "{
  \"version\": \"${PROJECT_VERSION}\",
  \"libtorch\": \"${Torch_VERSION}\",
  \"cuda\": $<IF:$<TARGET_EXISTS:torch_cuda>,true,false>
}
")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/build.json DESTINATION ${TILESEG_PYTHON_DIR})
