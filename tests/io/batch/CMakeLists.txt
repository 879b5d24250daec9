target_sources(io_tests PRIVATE batch_test.cpp memory_test.cpp)
