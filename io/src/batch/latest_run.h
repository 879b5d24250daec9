// What the latest run into a folder was asked for, by which `status` judges the results there.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tileseg {

struct LatestRun {
  std::filesystem::path input;      ///< Absolute, or empty if the cases were listed one by one.
  std::string recipe;               ///< The recipe's digest, as in Origin.
  std::vector<std::string> series;  ///< The selectors, as in BatchOptions.
  std::string ending;  ///< The masks' ending if it is not the dataset's, or else empty.
  int level = 0;

  std::string ending_or(const std::string& usual) const { return ending.empty() ? usual : ending; }
};

void write_latest_run(const std::filesystem::path& folder, const LatestRun& run);

/// Blank if the folder does not say.
LatestRun read_latest_run(const std::filesystem::path& folder);

}  // namespace tileseg
