// What a run with --overwrite set out to replace. If that run is stopped, or some of its parts
// never start, resuming must replace the rest too, and not keep another model's masks among its
// own.
#pragma once

#include <set>

#include "files/result_record.h"

namespace tileseg {

class OverwriteOrder {
 public:
  /// The order that stands in a folder of results for a recipe, which is a digest as in Origin.
  /// There may be none.
  OverwriteOrder(const std::filesystem::path& folder, std::string recipe);

  /// `masks` are the file names of all parts' masks. Throws OutputError.
  static void give(const std::filesystem::path& folder, const std::string& recipe,
                   const std::vector<std::string>& masks);

  /// Whether the mask is one of those, and has been neither replaced nor touched since.
  bool covers(const std::filesystem::path& mask, const ResultRecord& record) const;

 private:
  std::string recipe_;
  std::set<std::string> masks_;
  std::pair<int64_t, int64_t> given_;  ///< When it was written, in seconds and nanoseconds.
};

}  // namespace tileseg
