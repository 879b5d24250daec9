tileseg_add_tests(engine
  SOURCES backend_test.cpp hand_off_test.cpp image_test.cpp predictor_test.cpp
          simulated_device.cpp window_test.cpp
  LIBRARIES tileseg_synthetic torch)
