#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include "backends/aten/pass_executor.h"
#include "backends/module/module_backend.h"
#include "support/device_errors.h"
#include "tileseg/tensor.h"

namespace tileseg {
namespace {

/// A module may report a full device by any type of error. The fallbacks go by LibTorch's type.
template <class Call>
auto with_typed_out_of_memory(const Call& call) try {
  return call();
} catch (const c10::Error&) {
  throw;
} catch (const std::exception& error) {
  TORCH_CHECK_WITH(OutOfMemoryError, !is_out_of_memory(error), error.what());
  throw;
}

class ModuleExecutor final : public PassExecutor {
 public:
  ModuleExecutor(const Model& model, at::Device device) : PassExecutor(model, device) {
    const c10::InferenceMode ordinary_tensors(false);  // they outlive every run
    const c10::DeviceGuard current(device);
    for (const auto& module : model.modules())
      folds_.push_back(with_typed_out_of_memory([&] { return module->load(device); }));
  }

  std::string name() const override { return "exported module"; }

  /// What a module needs is not known. This is what ATen takes for nnU-Net's usual networks.
  int64_t tile_bytes() const override {
    constexpr int64_t kFeaturesAlive = 288;
    return (kFeaturesAlive + 3 * model().output_channels()) * voxel_count(model().network().patch) *
           int64_t{sizeof(float)};
  }

 private:
  at::Tensor forward(size_t fold, const at::Tensor& input) override {
    const c10::DeviceGuard current(device());  // a module's own "cuda" names no index
    const bool flat = model().pipeline().slicewise;
    const at::Tensor given = flat ? input.squeeze(2) : input;
    const at::Tensor logits = with_typed_out_of_memory([&] { return folds_[fold](given); });
    std::vector<int64_t> expected = given.sizes().vec();
    expected[1] = model().output_channels();
    if (logits.sizes() != at::IntArrayRef(expected) || !logits.is_floating_point()) {
      throw ModelError(c10::str(model().modules()[fold]->name(), ": for a tile of ", given.sizes(),
                                " it must give floating-point logits of ",
                                at::IntArrayRef(expected), ", but it gives ", logits.scalar_type(),
                                " ", logits.sizes()));
    }
    return (flat ? logits.unsqueeze(2) : logits)[0].to(device(), at::kFloat).permute({1, 2, 3, 0});
  }

  std::vector<Module::Forward> folds_;
};

}  // namespace

std::unique_ptr<TileExecutor> make_module_executor(const Model& model, at::Device device) {
  return std::make_unique<ModuleExecutor>(model, device);
}

}  // namespace tileseg
