#include <ATen/ops/tensor.h>

#include "backends/aten/aten_backend.h"

namespace tileseg {
namespace {

/// Resamples one dimension of a (y, x, class) tensor.
class AxisResampler {
 public:
  AxisResampler(const AxisWeights& axis, int64_t dimension, at::Device device)
      : dimension_(dimension) {
    if (axis.is_identity()) return;
    const at::Tensor first = at::tensor(at::IntArrayRef(axis.first), at::kLong);
    const at::Tensor weights = at::tensor(at::ArrayRef<double>(axis.weights), at::kDouble)
                                   .to(at::kFloat)
                                   .view({-1, axis.taps});
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const at::Tensor column = weights.narrow(1, tap, 1).contiguous().to(device);
      taps_.push_back({first.add(tap).to(device), dimension == 0 ? column.unsqueeze(2) : column});
    }
  }

  at::Tensor operator()(const at::Tensor& values) const {
    at::Tensor sum;
    for (const Tap& tap : taps_) {
      const at::Tensor term = values.index_select(dimension_, tap.indices).mul_(tap.weights);
      sum = sum.defined() ? sum.add_(term) : term;
    }
    return sum.defined() ? sum : values;
  }

 private:
  struct Tap {
    at::Tensor indices;
    at::Tensor weights;
  };
  int64_t dimension_;
  std::vector<Tap> taps_;
};

}  // namespace

FinishPlane make_aten_finisher(const ResamplePlan& plan, const Pipeline& pipeline,
                               at::Device device) {
  return [along_y = AxisResampler(plan.axes[1], 0, device),
          along_x = AxisResampler(plan.axes[2], 1, device),
          &regions = pipeline.region_labels](const PlaneJob& job) {
    const at::Tensor plane = job.lower.mul(job.lower_weight).add_(job.upper, job.upper_weight);
    if (!plane.isfinite().all().item<bool>()) return false;
    const at::Tensor logits = along_x(along_y(plane));
    if (regions.empty()) job.labels.copy_(logits.argmax(2));
    for (int64_t region = 0; region < std::ssize(regions); ++region) {
      job.labels.masked_fill_(logits.select(2, region).gt(0), int64_t{regions[region]});
    }
    if (job.probabilities.defined()) {
      job.probabilities.copy_(
          (regions.empty() ? logits.softmax(2) : logits.sigmoid()).permute({2, 0, 1}));
    }
    return true;
  };
}

}  // namespace tileseg
