#include "engine/simulated_queue.h"

#include <ATen/ops/convolution.h>
#include <ATen/ops/full.h>

#include "engine/simulated_device.h"

namespace tileseg {
namespace {

using namespace cuda;

template <class T, class K>
void run_blocks(const K& kernel) {
  TORCH_CHECK(kernel.blocks() > 0);
  std::vector<char> shared;
  for (int block = 0; block < kernel.blocks(); ++block) {
    if constexpr (kUsesSharedMemory<K>) {
      TORCH_CHECK(kernel.shared_bytes() <= 48 * 1024);
      shared.assign(kernel.shared_bytes(), '\xff');
    }
    for (int index = 0; index < kThreads; ++index)
      kernel.template run<T>({block, index, shared.data()});
    if constexpr (kUsesSharedMemory<K>) {
      for (int index = 0; index < kThreads; ++index)
        kernel.template run_after_barrier<T>({block, index, shared.data()});
    }
  }
}

class SimulatedQueue final : public Queue {
 public:
  SimulatedQueue(at::ScalarType precision, std::function<void(Kernel&)> tamper)
      : precision_(precision), tamper_(std::move(tamper)) {}

  at::Device device() const override { return simulated_device(); }
  at::ScalarType precision() const override { return precision_; }

  void launch(const Kernel& kernel) override {
    Kernel copy = kernel;
    if (tamper_) tamper_(copy);
    std::visit(
        [&](const auto& each) {
          precision_ == at::kHalf ? run_blocks<c10::Half>(each) : run_blocks<float>(each);
        },
        copy);
  }

  void convolve(const Convolution& job) override {
    const auto format =
        job.output.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::ChannelsLast3d;
    // This is how LibTorch chooses cuDNN's layout; with another it would copy the tensors.
    TORCH_CHECK(job.output.suggest_memory_format() == format);
    for (const at::Tensor& tensor : {job.input, job.weight, job.output}) {
      TORCH_CHECK(tensor.is_contiguous(format) && tensor.size(1) % kGroup == 0 &&
                  tensor.scalar_type() == precision_ && tensor.device() == device());
    }
    const std::vector<int64_t> ones(job.stride.size(), 1);
    const std::vector<int64_t> zeros(job.stride.size(), 0);
    const at::Tensor result =
        at::convolution(job.input.to(at::kCPU, at::kFloat), job.weight.to(at::kCPU, at::kFloat), {},
                        job.stride, job.padding, ones, false, zeros, 1);
    TORCH_CHECK(result.sizes() == job.output.sizes());
    job.output.copy_(result);
  }

  std::function<void()> record(const std::function<void()>& work) override { return work; }

  at::Tensor allocate_pinned(at::IntArrayRef sizes) override {
    return at::full(sizes, NAN, at::kFloat);
  }

  Fence download(const at::Tensor& source, const at::Tensor& pinned) override {
    pinned.fill_(NAN);
    return [source, pinned] { pinned.copy_(source); };
  }

  Fence fence() override {
    return [] {};
  }

 private:
  at::ScalarType precision_;
  std::function<void(Kernel&)> tamper_;
};

}  // namespace

std::shared_ptr<Queue> make_simulated_queue(at::ScalarType precision,
                                            std::function<void(Kernel&)> tamper) {
  return std::make_shared<SimulatedQueue>(precision, std::move(tamper));
}

BackendParts make_test_backend(const Model& model, const PredictorOptions& options,
                               bool simulated) {
  if (!simulated) return make_backend(model, options);
  return make_queue_backend(model, options,
                            make_simulated_queue(runs_in_half(options) ? at::kHalf : at::kFloat));
}

}  // namespace tileseg
