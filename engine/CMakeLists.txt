add_library(tileseg_engine STATIC
  src/model.cpp
  src/network.cpp
  src/predictor.cpp
  src/tensor.cpp
  src/volume.cpp
  src/backends/buffer_plan.cpp
  src/backends/checked_gpu.cpp
  src/backends/devices.cpp
  src/backends/gpu_survey.cpp
  src/backends/select.cpp
  src/backends/aten/aten_executor.cpp
  src/backends/aten/aten_finisher.cpp
  src/backends/aten/pass_executor.cpp
  src/backends/cuda/executor.cpp
  src/backends/cuda/finisher.cpp
  src/backends/cuda/resident_network.cpp
  src/backends/cuda/schedule.cpp
  src/backends/module/module_executor.cpp
  src/diagnosis/doctor.cpp
  src/diagnosis/self_check.cpp
  src/diagnosis/synthetic_model.cpp
  src/diagnosis/tile_check.cpp
  src/image/axis_weights.cpp
  src/image/crop.cpp
  src/image/network_input.cpp
  src/image/normalize.cpp
  src/image/prepare.cpp
  src/image/resample.cpp
  src/image/resample_labels.cpp
  src/image/resample_on_device.cpp
  src/support/parallel.cpp
  src/support/tensors.cpp
  src/window/accumulator.cpp
  src/window/fold_sums.cpp
  src/window/hand_off.cpp
  src/window/label_stream.cpp
  src/window/sliding_window.cpp
  src/window/split_executor.cpp
  src/window/tile_grid.cpp
  src/window/tile_input.cpp)
add_library(tileseg::engine ALIAS tileseg_engine)
target_compile_features(tileseg_engine PUBLIC cxx_std_20)
target_include_directories(tileseg_engine PUBLIC include PRIVATE src)
target_link_libraries(tileseg_engine PRIVATE torch OpenMP::OpenMP_CXX)
set_source_files_properties(src/image/axis_weights.cpp src/image/resample_labels.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# The build uses CUDA exactly when its LibTorch does.
if(TARGET torch_cuda)
  find_package(CUDAToolkit REQUIRED)
  set_source_files_properties(src/backends/devices.cpp src/backends/select.cpp
                              PROPERTIES COMPILE_DEFINITIONS TILESEG_WITH_CUDA)
  target_link_libraries(tileseg_engine PRIVATE CUDA::cudart)

  # LibTorch's package has enabled CUDA as a language, for the GPUs of TORCH_CUDA_ARCH_LIST.
  add_library(tileseg_cuda_kernels OBJECT src/backends/cuda/kernels/kernels.cu)
  target_include_directories(tileseg_cuda_kernels PRIVATE src)
  # CMake can ask nvcc for C++20 only from 3.25.2.
  set_target_properties(tileseg_cuda_kernels PROPERTIES CUDA_STANDARD 17
                                                        CUDA_VISIBILITY_PRESET hidden)
  target_compile_options(tileseg_cuda_kernels PRIVATE --expt-relaxed-constexpr
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
    $<$<BOOL:${TILESEG_WERROR}>:-Werror=all-warnings>)
  target_sources(tileseg_engine PRIVATE src/backends/cuda/cuda_queue.cpp
                                        $<TARGET_OBJECTS:tileseg_cuda_kernels>)
endif()

if(TILESEG_TUNED_CPU)
  find_package(hwy CONFIG QUIET)
  find_package(dnnl CONFIG QUIET)
  if(NOT hwy_FOUND OR NOT dnnl_FOUND)
    message(WARNING "Highway or oneDNN is missing: the CPU will run on ATen, several times slower")
    return()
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
    src/backends/cpu/winograd.cpp
    src/backends/cpu/kernels/kernels.cpp)
  set_property(SOURCE src/backends/select.cpp APPEND
               PROPERTY COMPILE_DEFINITIONS TILESEG_WITH_TUNED_CPU)
  target_link_libraries(tileseg_engine PRIVATE hwy::hwy DNNL::dnnl)
endif()
