tileseg_add_tests(engine
  SOURCES backend_test.cpp diagnosis_test.cpp gpu_backend_test.cpp hand_off_test.cpp image_test.cpp
          predictor_test.cpp simulated_device.cpp simulated_queue.cpp simulated_stream.cpp
          window_test.cpp
  LIBRARIES tileseg_engine torch)
# It runs the GPU's kernels, which would take minutes without optimisation.
set_source_files_properties(simulated_queue.cpp PROPERTIES COMPILE_OPTIONS -O2)
