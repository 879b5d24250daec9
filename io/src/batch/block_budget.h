// Whether a case of a batch can run in blocks within the memory limit, and in which.
#pragma once

#include "batch/batch_inputs.h"
#include "task/block_plan.h"

namespace tileseg {

struct BlockedCase {
  /// Otherwise the scan is read whole, and only the network's work is cut into blocks.
  bool reads_by_boxes = false;
  /// Otherwise the finished labels are brought into memory whole.
  bool writes_by_boxes = false;
  Shape chunk{};
  Shape block{};  ///< The blocks of a scan of which nothing is cropped.
  BlockLimits limits;
  int64_t tiles = 0;
  int64_t passes = 0;
  int64_t whole_tiles = 0;  ///< The tiles that a run on the whole would take.
  int64_t peak_bytes = 0;   ///< The most that the case holds, beside the models' working memory.
};

/// What the cases of a batch have in common.
struct BlockBudget {
  const ModelSet& models;
  const BatchOptions& options;
  const BatchInputs& inputs;
  const OutputPlan& outputs;
  int64_t used_bytes;  ///< What the process holds beside the cases.
  int64_t limit;

  /// Throws InputError, which says what keeps the case from running in blocks.
  BlockedCase plan(size_t index) const;
};

/// Tells the user that some cases run in blocks, by the example of one.
std::string blocks_notice(const std::string& name, const BlockedCase& blocked, size_t cases);

}  // namespace tileseg
