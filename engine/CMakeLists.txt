# The digest is written now, for tools that only read the sources, and again when a source changes.
set(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/engine_digest.h)
include(digest.cmake)
add_custom_command(OUTPUT ${OUTPUT} DEPENDS digest.cmake ${engine_sources} VERBATIM COMMAND
                   ${CMAKE_COMMAND} -DOUTPUT=${OUTPUT} -P ${CMAKE_CURRENT_SOURCE_DIR}/digest.cmake)
add_custom_target(tileseg_engine_digest DEPENDS ${OUTPUT})

# Both the core and the LibTorch backend hold these sources, so that the backend need not link the
# core. None of them may keep state.
add_library(tileseg_engine_common OBJECT
  src/model.cpp
  src/network.cpp
  src/options.cpp
  src/volume.cpp
  src/backends/buffer_plan.cpp
  src/diagnosis/synthetic_model.cpp
  src/image/axis_weights.cpp
  src/image/resample_plan.cpp
  src/support/array.cpp
  src/window/accumulator.cpp
  src/window/pass_schedule.cpp
  src/window/tile_grid.cpp)
target_include_directories(tileseg_engine_common PRIVATE include src)

# The core, which needs no LibTorch.
add_library(tileseg_engine STATIC
  $<TARGET_OBJECTS:tileseg_engine_common>
  src/predictor.cpp
  src/backends/devices.cpp
  src/backends/gpu_survey.cpp
  src/backends/select.cpp
  src/backends/torch_loader.cpp
  src/backends/torch_stamp.cpp
  src/backends/host/callback_executor.cpp
  src/backends/host/host_margins.cpp
  src/backends/host/host_runtime.cpp
  src/diagnosis/doctor.cpp
  src/diagnosis/self_check.cpp
  src/image/crop.cpp
  src/image/filled_mask.cpp
  src/image/network_input.cpp
  src/image/normalize.cpp
  src/image/prepare.cpp
  src/image/resample.cpp
  src/image/resample_labels.cpp
  src/image/scan_survey.cpp
  src/image/value_range.cpp
  src/support/loaded_libtorch.cpp
  src/support/parallel.cpp
  src/support/threads.cpp
  src/window/block_cutter.cpp
  src/window/estimate.cpp
  src/window/fold_sums.cpp
  src/window/fp16_corners.cpp
  src/window/label_stream.cpp
  src/window/placement.cpp
  src/window/settling_executor.cpp
  src/window/sliding_window.cpp
  src/window/split_executor.cpp
  src/window/streamed_logits.cpp
  src/window/sweep.cpp
  src/window/tile_input.cpp
  src/window/whole_logits.cpp)
add_library(tileseg::engine ALIAS tileseg_engine)
target_compile_features(tileseg_engine PUBLIC cxx_std_20)
target_include_directories(tileseg_engine PUBLIC include PRIVATE src)
target_link_libraries(tileseg_engine PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# The conversions of _Float16 come from the static libgcc, as older systems' shared one lacks them.
target_link_libraries(tileseg_engine PRIVATE $<$<CXX_COMPILER_ID:GNU>:gcc>)
set_source_files_properties(
  src/backends/host/callback_executor.cpp src/image/axis_weights.cpp src/image/resample_labels.cpp
  PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(src/backends/torch_loader.cpp PROPERTIES
  COMPILE_DEFINITIONS TILESEG_VERSION="${PROJECT_VERSION}"
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_dependencies(tileseg_engine tileseg_engine_digest)

if(TILESEG_TUNED_CPU)
  find_package(hwy CONFIG QUIET)
  find_package(dnnl CONFIG QUIET)
  if(NOT hwy_FOUND OR NOT dnnl_FOUND)
    message(FATAL_ERROR
      "The tuned CPU backend needs Highway (${hwy_DIR}) and oneDNN (${dnnl_DIR}). Install what is "
      "missing, or add it to CMAKE_PREFIX_PATH. With -DTILESEG_TUNED_CPU=OFF the CPU runs on ATen "
      "instead, several times slower.")
  endif()
  target_sources(tileseg_engine PRIVATE
    src/backends/cpu/activation.cpp
    src/backends/cpu/convolution.cpp
    src/backends/cpu/executor.cpp
    src/backends/cpu/finisher.cpp
    src/backends/cpu/head.cpp
    src/backends/cpu/onednn.cpp
    src/backends/cpu/pointwise.cpp
    src/backends/cpu/stem.cpp
    src/backends/cpu/strided.cpp
    src/backends/cpu/winograd.cpp
    src/backends/cpu/kernels/kernels.cpp)
  set_source_files_properties(src/backends/select.cpp
                              PROPERTIES COMPILE_DEFINITIONS TILESEG_WITH_TUNED_CPU)
  target_link_libraries(tileseg_engine PRIVATE hwy::hwy DNNL::dnnl)
endif()

if(TILESEG_TORCH)
  add_subdirectory(src/backends/torch)
endif()
