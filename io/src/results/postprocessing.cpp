#include "tileseg/postprocessing.h"

#include <algorithm>

#include "results/label_counts.h"

namespace tileseg {
namespace {

/// Voxels of one row, from `begin` up to `end`.
struct Run {
  int64_t begin;
  int64_t end;
  int64_t parent;  ///< Another run of the piece or, at its root, minus the piece's size.
};

/// Finds connected pieces by joining the runs of neighbouring rows.
class Pieces {
 public:
  explicit Pieces(LabelMap& labels)
      : labels_(labels),
        width_(labels.shape[2]),
        rows_(labels.shape[0] * labels.shape[1]),
        row_marks_(rows_),
        first_run_(rows_ + 1),
        selected_(kLabelValues) {
    for (int64_t row = 0; row < rows_; ++row) {
      uint64_t marks = 0;
      for (const uint16_t label : std::span(voxels_of(row), width_)) marks |= mark_of(label);
      row_marks_[row] = marks;
    }
  }

  void keep_largest(const KeepLargestStep& step) {
    find_pieces(step.labels);
    if (runs_.empty()) return;
    const int64_t largest = std::ranges::min(runs_, {}, &Run::parent).parent;
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t run = first_run_[row]; run < first_run_[row + 1]; ++run) {
        if (runs_[root_of(run)].parent == largest) continue;
        std::fill(voxels_of(row) + runs_[run].begin, voxels_of(row) + runs_[run].end,
                  step.background);
        row_marks_[row] |= mark_of(step.background);
      }
    }
  }

 private:
  static uint64_t mark_of(uint16_t label) { return uint64_t{1} << (label % 64U); }
  uint16_t* voxels_of(int64_t row) { return labels_.voxels.data() + row * width_; }

  void find_pieces(const std::vector<uint16_t>& labels) {
    uint64_t marks = 0;
    for (const uint16_t label : labels) {
      selected_[label] = 1;
      marks |= mark_of(label);
    }
    runs_.clear();
    for (int64_t row = 0; row < rows_; ++row) {
      if ((row_marks_[row] & marks) != 0) add_runs(voxels_of(row));
      first_run_[row + 1] = std::ssize(runs_);
      if (first_run_[row + 1] > first_run_[row]) join_earlier_rows(row);
    }
    for (const uint16_t label : labels) selected_[label] = 0;
  }

  void add_runs(const uint16_t* row) {
    const auto is_selected = [selected = selected_.data()](uint16_t label) {
      return selected[label] != 0;
    };
    const uint16_t* last = row + width_;
    for (const uint16_t* begin = std::find_if(row, last, is_selected); begin != last;) {
      const uint16_t* end = std::find_if_not(begin, last, is_selected);
      runs_.push_back({begin - row, end - row, begin - end});
      begin = std::find_if(end, last, is_selected);
    }
  }

  void join_earlier_rows(int64_t row) {
    const int64_t height = labels_.shape[1];
    const int64_t y = row % height;
    if (y > 0) join_rows(row, row - 1);
    if (row < height) return;
    if (y > 0) join_rows(row, row - height - 1);
    join_rows(row, row - height);
    if (y + 1 < height) join_rows(row, row - height + 1);
  }

  void join_rows(int64_t row, int64_t other_row) {
    int64_t a = first_run_[row];
    int64_t b = first_run_[other_row];
    while (a < first_run_[row + 1] && b < first_run_[other_row + 1]) {
      // With equal ends, the runs touch at a corner.
      if (runs_[a].begin <= runs_[b].end && runs_[b].begin <= runs_[a].end) join(a, b);
      ++(runs_[a].end < runs_[b].end ? a : b);
    }
  }

  void join(int64_t a, int64_t b) {
    a = root_of(a);
    b = root_of(b);
    if (a == b) return;
    if (runs_[a].parent > runs_[b].parent) std::swap(a, b);
    runs_[a].parent += runs_[b].parent;
    runs_[b].parent = a;
  }

  int64_t root_of(int64_t run) {
    int64_t root = run;
    while (runs_[root].parent >= 0) root = runs_[root].parent;
    while (run != root) run = std::exchange(runs_[run].parent, root);
    return root;
  }

  LabelMap& labels_;
  int64_t width_;
  int64_t rows_;
  /// A row holds no label whose mark it lacks, so that a step reads few of them.
  std::vector<uint64_t> row_marks_;
  std::vector<int64_t> first_run_;  ///< Of each row.
  std::vector<uint8_t> selected_;   ///< By label.
  std::vector<Run> runs_;
};

}  // namespace

Postprocessing Postprocessing::load(const std::filesystem::path& file) {
  return Postprocessing(read_postprocessing_steps(file));
}

Postprocessing Postprocessing::keep_largest() {
  Postprocessing result;
  result.each_label_ = true;
  return result;
}

Postprocessing Postprocessing::keep_largest(const Dataset& dataset) {
  if (dataset.region_labels.empty()) return keep_largest();
  Postprocessing result;
  for (const Structure& region : dataset.structures) result.steps_.push_back({region.values});
  return result;
}

void Postprocessing::apply(LabelMap& labels) const {
  if (labels.voxels.size() != voxel_count(labels.shape)) {
    throw InputError("the label map does not have " + to_string(labels.shape) + " voxels");
  }
  if (steps_.empty() && !each_label_) return;
  Pieces pieces(labels);
  for (const KeepLargestStep& step : steps_) pieces.keep_largest(step);
  if (!each_label_) return;
  for (const uint16_t label : foreground_values(labels)) pieces.keep_largest({{label}});
}

}  // namespace tileseg
