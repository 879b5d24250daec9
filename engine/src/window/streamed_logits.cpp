#include "window/streamed_logits.h"

#include "window/label_stream.h"
#include "window/placement.h"
#include "window/sweep.h"

namespace tileseg {

RunResults segment_streaming(const Run& run, const PreparedVolume& scan, const FoldGroups& groups) {
  const TileGrid grid = tiles_of(scan, run.options);
  const Request labels_only;
  const size_t folds_apart = groups.size() > 1 ? groups.size() : 0;
  const int64_t bytes =
      std::ssize(groups) * ring_bytes(*run.backend.executor, grid, run.model.output_channels()) +
      LabelStream::bytes_needed(scan, run.request) +
      static_cast<int64_t>(folds_apart) * LabelStream::bytes_needed(scan, labels_only);
  RunResults results;
  const auto attempt = [&](Place place, RunReport& report) {
    LabelStream stream(run, scan, scan.back_to_scan, run.request, place);
    std::vector<LabelStream> of_folds;
    of_folds.reserve(folds_apart);
    while (of_folds.size() < folds_apart)
      of_folds.emplace_back(run, scan, scan.back_to_scan, labels_only, place);
    sweep(run, scan.input, grid, groups, place, report, [&](FoldSums& sums, int64_t final_planes) {
      stream.advance([&](int64_t z) { return sums.logits(z); }, final_planes);
      for (size_t fold = 0; fold < folds_apart; ++fold) {
        of_folds[fold].advance([&](int64_t z) { return sums.group_logits(fold, z); }, final_planes);
      }
    });
    std::vector<Array> fold_labels;
    fold_labels.reserve(folds_apart);
    for (const LabelStream& of_fold : of_folds) fold_labels.push_back(of_fold.results().labels);
    results = stream.results();
    if (folds_apart > 0) results.fold_labels = std::move(fold_labels);
  };
  const RunReport report = run_placed(run, scan.input, grid, bytes, attempt);
  results.report = report;
  return results;
}

}  // namespace tileseg
