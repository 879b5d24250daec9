#include "labels/uncertainty_images.h"

#include <algorithm>
#include <cmath>

#include "support/boxes.h"

namespace tileseg {
namespace {

Buffer<float> filled(int64_t size, float value) {
  Buffer<float> buffer(size);
  std::ranges::fill(buffer, value);
  return buffer;
}

/// -p ln p. Most classes are all but impossible at most voxels, and add less than 3e-8 there.
float entropy_term(float p) { return p > 1e-9F && p < 1 ? -p * std::log(p) : 0; }

int64_t dissenters(int64_t voxel, const LabelMap& labels, const std::vector<LabelMap>& of_folds) {
  return std::ranges::count_if(
      of_folds, [&](const LabelMap& fold) { return fold.voxels[voxel] != labels.voxels[voxel]; });
}

}  // namespace

ProbabilityImages::ProbabilityImages(const Shape& shape, bool has_regions, bool with_entropy,
                                     const std::set<int64_t>& maps)
    : shape_(shape),
      regions_(has_regions),
      entropy_(filled(with_entropy ? voxel_count(shape) : 0, 0)) {
  for (const int64_t index : maps)
    maps_[index] = filled(voxel_count(shape), index == 0 && !regions_ ? 1 : 0);
}

void ProbabilityImages::add(int64_t index, const Box& box, const float* values) {
  const int64_t width = box.shape[2];
  if (const auto map = maps_.find(index); map != maps_.end()) {
    for_each_shared_row(box, {{}, shape_},
                        [&](int64_t in_box, int64_t in_scan, int64_t /*length*/) {
                          std::copy_n(values + in_box, width, &map->second[in_scan]);
                        });
  }
  if (entropy_.empty()) return;
  for_each_shared_row(box, {{}, shape_}, [&](int64_t in_box, int64_t in_scan, int64_t /*length*/) {
    float* row = &entropy_[in_scan];
    if (index == 0) std::fill_n(row, width, 0.0F);
    for (int64_t x = 0; x < width; ++x) {
      const float p = values[in_box + x];
      row[x] += entropy_term(p) + (regions_ ? entropy_term(1 - p) : 0);
    }
  });
}

Buffer<float> fold_disagreement(const LabelMap& labels, const std::vector<LabelMap>& of_folds) {
  Buffer<float> shares(labels.voxels.size());
  for (int64_t i = 0; i < shares.size(); ++i) {
    shares[i] =
        static_cast<float>(dissenters(i, labels, of_folds)) / static_cast<float>(of_folds.size());
  }
  return shares;
}

Uncertainty summarise_uncertainty(const Buffer<float>& entropy, const LabelMap& labels,
                                  const std::vector<LabelMap>& of_folds) {
  double foreground = 0;
  double disputed = 0;
  double sum = 0;
  for (int64_t i = 0; i < entropy.size(); ++i) {
    const bool is_disputed = dissenters(i, labels, of_folds) > 0;
    if (labels.voxels[i] == 0 && !is_disputed) continue;
    foreground += 1;
    disputed += is_disputed ? 1 : 0;
    sum += entropy[i];
  }
  Uncertainty summary{foreground > 0 ? sum / foreground : std::ranges::max(entropy)};
  if (!of_folds.empty()) summary.disagreement = disputed / std::max(foreground, 1.0);
  return summary;
}

}  // namespace tileseg
