find_package(TBB REQUIRED GLOBAL)
target_sources(tileseg_io PRIVATE
  batch.cpp
  batch_inputs.cpp
  case_results.cpp
  case_run.cpp
  earlier_results.cpp
  latest_run.cpp
  overwrite_order.cpp
  recipe.cpp
  memory_budget.cpp
  model_set.cpp
  output_folder.cpp
  output_plan.cpp
  probability_file.cpp
  probability_images.cpp
  properties_file.cpp
  replica_pool.cpp
  resources.cpp
  run_record.cpp)
set_source_files_properties(run_record.cpp TARGET_DIRECTORY tileseg_io PROPERTIES
  COMPILE_DEFINITIONS TILESEG_VERSION="${PROJECT_VERSION}")
target_link_libraries(tileseg_io PRIVATE TBB::tbb)
