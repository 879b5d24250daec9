// Compiled without fused multiply-add: a share of exactly one half in SciPy must be one here.
#include "image/resample_labels.h"

#include <c10/util/Half.h>

#include <algorithm>
#include <set>
#include <vector>

#include "support/strided.h"

namespace tileseg {
namespace {

using Labels = Strided<const int16_t>;

/// The leading label of one voxel. Labels must be offered in ascending order.
struct Ballot {
  float best = 0;
  int16_t winner = 0;

  void offer(LabelVote vote, int16_t label, double share) {
    if (vote == LabelVote::kLargestHalfShare) {
      constexpr double kScale = 1000;  // nnU-Net's factor before it narrows to fp16
      const float narrowed = c10::Half(static_cast<float>(share * kScale));
      if (narrowed > best) *this = {narrowed, label};
    } else if (share > 0.5 || (share == 0.5 && vote == LabelVote::kHalfOrMore)) {
      winner = label;
    }
  }
};

/// Sums the shares of the up to eight neighbours of an output voxel, in SciPy's order.
int16_t vote_of_neighbours(const ResamplePlan& plan, LabelVote vote, const Labels& input,
                           const Shape& at) {
  std::array<std::pair<int16_t, double>, 8> shares;
  auto* end = shares.begin();
  const auto& [along_z, along_y, along_x] = plan.axes;
  for (int64_t z = 0; z < along_z.taps; ++z) {
    for (int64_t y = 0; y < along_y.taps; ++y) {
      for (int64_t x = 0; x < along_x.taps; ++x) {
        const int16_t label =
            input.at(along_z.first[at[0]] + z, along_y.first[at[1]] + y, along_x.first[at[2]] + x);
        auto* entry = std::find_if(shares.begin(), end, [&](auto& s) { return s.first >= label; });
        if (entry == end || entry->first != label) {
          std::move_backward(entry, end, end + 1);
          ++end;
          *entry = {label, 0.0};
        }
        entry->second +=
            along_z.weight(at[0], z) * along_y.weight(at[1], y) * along_x.weight(at[2], x);
      }
    }
  }
  Ballot ballot;
  for (const auto& [label, share] : std::span(shares.begin(), end))
    ballot.offer(vote, label, share);
  return ballot.winner;
}

/// For wide kernels: resamples a whole indicator volume per label.
void vote_label_by_label(const ResamplePlan& plan, LabelVote vote, const Buffer<int16_t>& input,
                         Buffer<int16_t>& winners) {
  std::vector<Ballot> ballots(winners.size());
  Buffer<float> indicator(input.size());
  Buffer<float> shares(winners.size());
  for (const int16_t label : std::set<int16_t>(input.begin(), input.end())) {
    std::ranges::transform(input, indicator.begin(),
                           [label](int16_t value) { return value == label ? 1.0F : 0.0F; });
    resample(plan, indicator, shares.data());
    for (int64_t i = 0; i < shares.size(); ++i) ballots[i].offer(vote, label, shares[i]);
  }
  std::ranges::transform(ballots, winners.begin(), &Ballot::winner);
}

Buffer<int16_t> resample_by_vote(const ResamplePlan& plan, LabelVote vote,
                                 const Buffer<int16_t>& labels) {
  const Shape shape = plan.output_shape();
  if (shape == plan.input_shape()) return labels;
  Buffer<int16_t> output(voxel_count(shape));
  if (!plan.is_local()) {
    vote_label_by_label(plan, vote, labels, output);
    return output;
  }
  const Labels input = Labels::dense(labels.data(), plan.input_shape());
  parallel_for(shape[0] * shape[1], [&](int64_t row, int) {
    for (int64_t x = 0; x < shape[2]; ++x) {
      output[row * shape[2] + x] =
          vote_of_neighbours(plan, vote, input, {row / shape[1], row % shape[1], x});
    }
  });
  return output;
}

}  // namespace

int64_t label_resampling_bytes(const ResamplePlan& plan) {
  const int64_t between =
      plan.coarse_axis ? voxel_count(plan.without_axis(*plan.coarse_axis).output_shape()) : 0;
  const int64_t output = voxel_count(plan.output_shape());
  const int64_t labels = 2 * (between + output);
  if (plan.is_local()) return labels;
  const int64_t largest = std::max({voxel_count(plan.input_shape()), between, output});
  return labels + largest * int64_t{sizeof(Ballot) + 4 * sizeof(float)};
}

Buffer<int16_t> resample_labels(const Resampling& how, const Grid& from, const Grid& to,
                                const Buffer<int16_t>& labels) {
  const ResamplePlan plan = plan_resampling(how, from, to);
  if (!plan.coarse_axis) return resample_by_vote(plan, how.vote, labels);
  return resample_by_vote(plan.only_axis(*plan.coarse_axis), how.coarse_axis_vote,
                          resample_by_vote(plan.without_axis(*plan.coarse_axis), how.vote, labels));
}

}  // namespace tileseg
