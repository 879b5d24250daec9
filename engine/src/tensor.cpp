#include "tileseg/tensor.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include "support/tensors.h"

namespace tileseg {
namespace {

class BorrowedNetwork final : public Module {
 public:
  BorrowedNetwork(Forward forward, at::Device device)
      : forward_(std::move(forward)), device_(device) {}

  std::string name() const override { return "the borrowed network"; }

  Forward load(at::Device device) const override {
    if (device.type() != device_.type() ||
        (device.is_cuda() && device_.has_index() && device.index() != device_.index())) {
      throw ModelError(name() + " is on " + device_.str() + ", so it cannot run on " +
                       device.str());
    }
    return [forward = forward_](const at::Tensor& tile) {
      // Whatever the network keeps from this call, also the tile, must serve in training later.
      const c10::InferenceMode ordinary_tensors(false);
      const c10::AutoGradMode no_gradients(false);
      return forward(tile.clone(at::MemoryFormat::Contiguous));
    };
  }

 private:
  Forward forward_;
  at::Device device_;
};

}  // namespace

std::shared_ptr<const Module> borrow_network(Module::Forward forward, at::Device device) {
  return std::make_shared<BorrowedNetwork>(std::move(forward), device);
}

Image to_image(const at::Tensor& scan, const Spacing& spacing) {
  if (scan.dim() != 4 || scan.numel() == 0 || scan.is_complex()) {
    throw InputError("the tensor must have four axes (channel, z, y, x) and hold real voxels");
  }
  const c10::InferenceMode no_autograd;
  return {scan.size(0),
          {scan.size(1), scan.size(2), scan.size(3)},
          spacing,
          adopt_tensor<float>(scan.to(at::kCPU, at::kFloat).contiguous())};
}

at::Tensor to_tensor(LabelMap labels) {
  if (labels.voxels.size() != voxel_count(labels.shape))
    throw InputError("the label map does not have " + to_string(labels.shape) + " voxels");
  const c10::InferenceMode ordinary_tensors(false);
  return at::from_blob(
      labels.voxels.data(), labels.shape, [kept = labels.voxels](void*) {},
      at::TensorOptions(at::kShort));
}

}  // namespace tileseg
