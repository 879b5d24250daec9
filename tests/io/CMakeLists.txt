set(ITK_NO_IO_FACTORY_REGISTER_MANAGER ON)
find_package(ITK REQUIRED COMPONENTS ITKGDCM ITKIOMeta)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)
# The folders are those of io/src.
tileseg_add_tests(io
  SOURCES files/option_table_test.cpp files/ownership_test.cpp
          scan/model_input_test.cpp scan/scan_test.cpp scan/unusual_scans_test.cpp
          labels/dataset_test.cpp labels/neighbours_test.cpp labels/postprocessing_test.cpp
          task/blocks_test.cpp task/ensembles_test.cpp task/exported_network_test.cpp
          task/task_files_test.cpp task/zoom_test.cpp
          outputs/case_outputs_test.cpp outputs/dicom_results_test.cpp
          cases/cases_test.cpp
          batch/batch_test.cpp batch/memory_test.cpp batch/parity_test.cpp batch/resilience_test.cpp
          batch/large_volumes_test.cpp batch/session_test.cpp batch/turnstile_test.cpp
          tools/describe_test.cpp tools/ensemble_test.cpp tools/evaluation_test.cpp
          tools/surfaces_test.cpp
  LIBRARIES tileseg_io nlohmann_json::nlohmann_json tileseg_libzip PNG::PNG TIFF::TIFF
            ZLIB::ZLIB ${ITK_LIBRARIES})
target_include_directories(io_tests SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_include_directories(io_tests PRIVATE ${PROJECT_SOURCE_DIR}/models/src
                                            ${PROJECT_SOURCE_DIR}/engine/src)
add_subdirectory(formats)

# A program of its own, because it replaces the allocator, as the sanitizers do too.
if(NOT TILESEG_SANITIZE AND NOT TILESEG_SANITIZE_THREADS)
  tileseg_add_tests(allocation SOURCES batch/allocation_count.cpp batch/allocation_test.cpp
                               LIBRARIES tileseg_io)
  target_include_directories(allocation_tests PRIVATE ${PROJECT_SOURCE_DIR}/io/src
                             ${PROJECT_SOURCE_DIR}/engine/src)
  target_link_options(allocation_tests PRIVATE LINKER:--wrap=mmap,--wrap=munmap)
endif()
