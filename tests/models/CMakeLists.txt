tileseg_add_tests(models
  SOURCES checkpoint_test.cpp limits_test.cpp locating_test.cpp model_folder_test.cpp pickle_test.cpp
  LIBRARIES tileseg_models nlohmann_json::nlohmann_json tileseg_libzip)
