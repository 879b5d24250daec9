#include <ATen/ops/tensor.h>

#include "backends/cuda/cuda_backend.h"
#include "support/tensors.h"

namespace tileseg::cuda {
namespace {

class ResidentAxis {
 public:
  ResidentAxis(const AxisWeights& axis, at::Device device)
      : taps_(axis.taps),
        first_(at::tensor(at::IntArrayRef(axis.first), at::kLong).to(device)),
        weights_(at::tensor(at::ArrayRef<float>(axis.weight_pairs()), at::kFloat).to(device)) {}

  /// `dimension` is 0 for y and 1 for x.
  Finish::Axis for_plane(const PlaneJob& job, int64_t dimension) const {
    const int64_t stride = job.lower.stride(dimension);
    return {.size = static_cast<int>(first_.size(0)),
            .first = first_.const_data_ptr<int64_t>(),
            .weights = weights_.const_data_ptr<float>(),
            .stride = stride,
            .second = (taps_ - 1) * stride,
            .label_stride = job.labels.stride(dimension),
            .probability_stride =
                job.probabilities.defined() ? job.probabilities.stride(dimension + 1) : 0};
  }

 private:
  int64_t taps_;
  at::Tensor first_;
  at::Tensor weights_;
};

}  // namespace

FinishPlane make_finisher(const ResamplePlan& plan, const Pipeline& pipeline,
                          std::shared_ptr<Queue> queue) {
  const at::Device device = queue->device();
  TORCH_CHECK_WITH(OutOfMemoryError,
                   plan.axes[1].output_size() * plan.axes[2].output_size() < INT32_MAX - kThreads,
                   "a plane is too large for the GPU kernels");
  return [queue = std::move(queue), y = ResidentAxis(plan.axes[1], device),
          x = ResidentAxis(plan.axes[2], device),
          regions = upload_labels(pipeline.region_labels, device),
          not_finite = allocate_tensor({1}, at::kInt, device).zero_()](const PlaneJob& job) {
    const bool with_probabilities = job.probabilities.defined();
    queue->launch(Finish{
        .lower = job.lower.const_data_ptr<float>(),
        .upper = job.upper.const_data_ptr<float>(),
        .lower_weight = job.lower_weight,
        .upper_weight = job.upper_weight,
        .y = y.for_plane(job, 0),
        .x = x.for_plane(job, 1),
        .classes = static_cast<int>(job.lower.size(2)),
        .region_labels = regions.defined() ? regions.const_data_ptr<int16_t>() : nullptr,
        .labels = job.labels.mutable_data_ptr<int16_t>(),
        .probabilities = with_probabilities ? job.probabilities.mutable_data_ptr<float>() : nullptr,
        .class_stride = with_probabilities ? job.probabilities.stride(0) : 0,
        .not_finite = not_finite.mutable_data_ptr<int>()});
    return not_finite.item<int>() == 0;
  };
}

}  // namespace tileseg::cuda
