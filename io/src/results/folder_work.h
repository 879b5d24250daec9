// What the commands on folders of predictions have in common.
#pragma once

#include <set>

#include "tileseg/batch.h"

namespace tileseg {

/// `given` or, if that is empty, `usual` where it exists.
std::filesystem::path given_or_usual(const std::filesystem::path& given,
                                     const std::filesystem::path& usual);

/// Files and folders that are being read, whichever links lead to them.
class ProtectedInputs {
 public:
  void add(const std::filesystem::path& input);
  /// Throws OutputError if `output` is one of them.
  void refuse(const std::filesystem::path& output) const;

 private:
  std::set<std::filesystem::path> paths_;
};

/// Calls `work` for each case on `workers` threads. What it throws fails that case. The results
/// are reported in order.
std::vector<CaseResult> run_cases(std::vector<CaseResult> cases, int workers,
                                  const BatchCallbacks& callbacks,
                                  const std::function<void(size_t, CaseResult&)>& work);

}  // namespace tileseg
