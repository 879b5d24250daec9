target_sources(io_tests PRIVATE
  case_outputs_test.cpp
  dataset_test.cpp
  ensemble_test.cpp
  evaluation_test.cpp
  exported_network_test.cpp
  postprocessing_test.cpp)
