// What `tileseg predict` prints while it runs.
#pragma once

#include <chrono>

#include "tileseg/batch.h"

namespace tileseg::cli {

/// Progress goes to standard output, as a bar on a terminal and as plain lines elsewhere.
/// Warnings and errors go to standard error.
class ProgressPrinter {
 public:
  ProgressPrinter(bool show_progress, bool verbose);

  /// The printer must outlive them.
  BatchCallbacks callbacks();

 private:
  using Clock = std::chrono::steady_clock;

  void print_progress(const std::string& name, int64_t done, int64_t tiles);
  void print_result(const CaseResult& result);
  void erase_bar() const;

  bool show_progress_;
  bool verbose_;
  bool on_terminal_;
  int64_t cases_ = 0;
  int64_t finished_ = 0;
  int64_t predicted_ = 0;  ///< Cases that have gone through the network,
  int64_t unwritten_ = 0;  ///< and those of them that are not finished yet.
  double predicted_seconds_ = 0;
  Clock::time_point case_start_;
  Clock::time_point last_print_;
};

}  // namespace tileseg::cli
