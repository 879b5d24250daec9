#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <ATen/ops/cudnn_convolution.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>

#include <mutex>

#include "backends/cuda/queue.h"

namespace tileseg::cuda {
namespace {

using c10::cuda::CUDAStream;

/// Works on the calling thread's current stream, as LibTorch's operators do.
class CudaQueue final : public Queue {
 public:
  CudaQueue(at::Device device, at::ScalarType precision)
      : device_(device),
        precision_(precision),
        side_(c10::cuda::getStreamFromPool(/*isHighPriority=*/false, device.index())),
        graph_memory_(at::cuda::graph_pool_handle()) {}

  at::Device device() const override { return device_; }
  at::ScalarType precision() const override { return precision_; }

  void launch(const Kernel& kernel) override {
    const c10::cuda::CUDAGuard current(device_);
    C10_CUDA_CHECK(
        static_cast<cudaError_t>(launch_on_stream(kernel, precision_ == at::kHalf, stream())));
  }

  void convolve(const Convolution& convolution) override {
    at::Tensor output = convolution.output;
    const std::vector<int64_t> dilation(convolution.stride.size(), 1);
    // No algorithm is chosen by timing, so results repeat.
    at::cudnn_convolution_out(output, convolution.input, convolution.weight, convolution.padding,
                              convolution.stride, dilation, /*groups=*/1, /*benchmark=*/false,
                              /*deterministic=*/true, /*allow_tf32=*/false);
  }

  std::function<void()> record(const std::function<void()>& work) override {
    static std::mutex one_capture_at_a_time;  // LibTorch's rule
    const std::scoped_lock lock(one_capture_at_a_time);
    stream().synchronize();
    const c10::cuda::CUDAStreamGuard on_side(side_);
    work();  // cuDNN makes its handle and its plans, which it cannot during a capture
    side_.synchronize();
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    // Graphs replay one after another, so they can share cuDNN's workspace.
    graph->capture_begin(graph_memory_, cudaStreamCaptureModeThreadLocal);
    try {
      work();
    } catch (...) {
      graph->capture_end();  // or the stream would stay unusable
      throw;
    }
    graph->capture_end();
    return [graph] { graph->replay(); };
  }

  at::Tensor allocate_pinned(at::IntArrayRef sizes) override {
    const c10::cuda::CUDAGuard current(device_);
    return at::empty(sizes, at::TensorOptions(at::kFloat).pinned_memory(true));
  }

  Fence download(const at::Tensor& source, const at::Tensor& pinned) override {
    at::cuda::CUDAEvent computed;
    computed.record(stream());
    computed.block(side_);
    const c10::cuda::CUDAStreamGuard on_side(side_);
    pinned.copy_(source, /*non_blocking=*/true);
    return fence();
  }

  Fence fence() override {
    // The waiting thread sleeps, and leaves its core to reading and writing.
    const auto reached =
        std::make_shared<at::cuda::CUDAEvent>(cudaEventDisableTiming | cudaEventBlockingSync);
    reached->record(stream());
    return [reached] { reached->synchronize(); };
  }

 private:
  CUDAStream stream() const { return c10::cuda::getCurrentCUDAStream(device_.index()); }

  at::Device device_;
  at::ScalarType precision_;
  CUDAStream side_;  ///< For captures and downloads.
  at::cuda::MempoolId_t graph_memory_;
};

}  // namespace

std::shared_ptr<Queue> make_cuda_queue(at::Device device, at::ScalarType precision) {
  return std::make_shared<CudaQueue>(device, precision);
}

}  // namespace tileseg::cuda
