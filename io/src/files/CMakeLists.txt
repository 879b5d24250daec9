find_package(OpenSSL REQUIRED COMPONENTS Crypto GLOBAL)
target_sources(tileseg_io PRIVATE digest.cpp guarded_files.cpp output_guard.cpp result_record.cpp)
target_link_libraries(tileseg_io PRIVATE OpenSSL::Crypto)
