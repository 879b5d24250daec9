find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
# libzip's own package file insists on its command-line tools, which distributions ship apart.
add_library(tileseg_libzip INTERFACE)
target_include_directories(tileseg_libzip SYSTEM INTERFACE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(tileseg_libzip INTERFACE ${LIBZIP_LIBRARY})

add_library(tileseg_models STATIC
  src/architecture.cpp
  src/checkpoint.cpp
  src/checkpoint_hashes.cpp
  src/dataset.cpp
  src/exported_network.cpp
  src/fold_weights.cpp
  src/inspect.cpp
  src/json_field.cpp
  src/model_choice.cpp
  src/model_files.cpp
  src/model_folder.cpp
  src/pickle.cpp
  src/pickle_file.cpp
  src/plans.cpp
  src/result_pickles.cpp
  src/results_folder.cpp
  src/trainers.cpp
  src/unet_builder.cpp
  src/zip_archive.cpp)
add_library(tileseg::models ALIAS tileseg_models)
target_include_directories(tileseg_models PUBLIC include PRIVATE src)
target_link_libraries(tileseg_models PUBLIC tileseg_engine
                      PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto tileseg_libzip)
# This source hands exported networks to the engine's LibTorch backend.
set_source_files_properties(src/exported_network.cpp
                            PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/engine/src)
