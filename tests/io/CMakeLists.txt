set(ITK_NO_IO_FACTORY_REGISTER_MANAGER ON)
find_package(ITK REQUIRED COMPONENTS ITKGDCM ITKIOMeta)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)
tileseg_add_tests(io
  SOURCES cases_test.cpp dicom_selection_test.cpp dicom_test.cpp formats_test.cpp
          library_messages_test.cpp meta_image_test.cpp parity_test.cpp scan_test.cpp
          unusual_scans_test.cpp
  LIBRARIES tileseg_io nlohmann_json::nlohmann_json tileseg_libzip PNG::PNG TIFF::TIFF
            ZLIB::ZLIB ${ITK_LIBRARIES})
target_include_directories(io_tests SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_include_directories(io_tests PRIVATE ${PROJECT_SOURCE_DIR}/models/src)
add_subdirectory(batch)
add_subdirectory(results)

# A program of its own, because it replaces the allocator, as the sanitizers do too.
if(NOT TILESEG_SANITIZE AND NOT TILESEG_SANITIZE_THREADS)
  tileseg_add_tests(allocation SOURCES batch/allocation_count.cpp batch/allocation_test.cpp
                               LIBRARIES tileseg_io)
  target_include_directories(allocation_tests PRIVATE ${PROJECT_SOURCE_DIR}/io/src)
  target_link_options(allocation_tests PRIVATE LINKER:--wrap=mmap,--wrap=munmap)
endif()
