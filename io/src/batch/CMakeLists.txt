find_package(TBB REQUIRED GLOBAL)
target_sources(tileseg_io PRIVATE
  batch.cpp
  case_run.cpp
  memory_budget.cpp
  probability_file.cpp
  properties_file.cpp
  resources.cpp)
target_link_libraries(tileseg_io PRIVATE TBB::tbb)
