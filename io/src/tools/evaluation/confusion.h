// Counts how two masks on one grid agree.
#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "tileseg/results.h"
#include "tileseg/volume.h"

namespace tileseg {

/// How often each label of a reference meets each label of a prediction.
class Confusion {
 public:
  Confusion() = default;
  Confusion(const LabelMap& reference, const LabelMap& prediction,
            std::optional<uint16_t> ignored) {
    const auto pair_at = [&](int64_t i) {
      return pair_of(reference.voxels[i], prediction.voxels[i]);
    };
    for (int64_t begin = 0, end = 0; begin < reference.voxels.size(); begin = end) {
      while (end < reference.voxels.size() && pair_at(end) == pair_at(begin)) ++end;
      if (reference.voxels[begin] != ignored) pairs_[pair_at(begin)] += end - begin;
    }
    for (const auto& [pair, count] : pairs_) {
      in_reference_[pair >> 16U] += count;
      in_prediction_[pair & 0xFFFFU] += count;
      voxels_ += count;
      if (pair >> 16U != (pair & 0xFFFFU)) differing_ += count;
    }
  }

  Overlap overlap(const Structure& structure) const {
    const std::set values(structure.values.begin(), structure.values.end());
    int64_t both = 0;
    int64_t reference = 0;
    int64_t prediction = 0;
    for (const uint16_t value : values) {
      reference += count_in(in_reference_, value);
      prediction += count_in(in_prediction_, value);
      for (const uint16_t other : values) both += count_in(pairs_, pair_of(value, other));
    }
    return {both, prediction - both, reference - both, voxels_ - reference - prediction + both};
  }

  void add_labels_to(std::set<uint16_t>& labels) const {
    for (const Counts* counts : {&in_reference_, &in_prediction_}) {
      for (const auto& entry : *counts) labels.insert(static_cast<uint16_t>(entry.first));
    }
  }

  int64_t voxels() const { return voxels_; }
  int64_t differing() const { return differing_; }

 private:
  using Counts = std::unordered_map<uint32_t, int64_t>;

  static uint32_t pair_of(uint32_t reference, uint32_t prediction) {
    return reference << 16U | prediction;
  }
  static int64_t count_in(const Counts& counts, uint32_t key) {
    const auto entry = counts.find(key);
    return entry == counts.end() ? 0 : entry->second;
  }

  Counts pairs_;
  Counts in_reference_;
  Counts in_prediction_;
  int64_t voxels_ = 0;
  int64_t differing_ = 0;
};

}  // namespace tileseg
