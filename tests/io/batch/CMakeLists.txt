target_sources(io_tests PRIVATE batch_test.cpp ensembles_test.cpp memory_test.cpp
               model_input_test.cpp ownership_test.cpp resilience_test.cpp)
