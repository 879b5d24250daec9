# The very cuDNN that LibTorch loads: beside it in conda, and in a package of its own from pip.
find_library(TILESEG_CUDNN NAMES libcudnn.so.9 REQUIRED
             HINTS ${TORCH_INSTALL_PREFIX}/lib ${TORCH_INSTALL_PREFIX}/../nvidia/cudnn/lib)
tileseg_add_tests(cudnn
  SOURCES cudnn_test.cpp deviceless.cpp
  LIBRARIES tileseg_models nlohmann_json::nlohmann_json ${TILESEG_CUDNN} ${CMAKE_DL_LIBS})
target_include_directories(cudnn_tests PRIVATE ${PROJECT_SOURCE_DIR}/engine/src
                                               ${PROJECT_SOURCE_DIR}/models/src)
