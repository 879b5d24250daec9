#include "cohort/retry_manifest.h"

#include <fstream>

#include "csv_text.h"
#include "formats/formats.h"
#include "input_text.h"
#include "staged_files.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTitle = "# Unfinished cases from tileseg status";

bool survives_reading(const std::string& text) {
  return text.find_first_of("\"\r\n") == std::string::npos && trimmed(text).ends_with(text.back());
}

/// The apostrophe also keeps the reader from taking it for a comment or for a file's name.
std::string name_cell(const std::string& name) {
  const bool misread = name.find_first_of("'# \t") == 0 || parse_image_name(name);
  return misread ? quoted_cell("'" + name) : text_cell(name);
}

}  // namespace

bool is_retry_manifest(const fs::path& file) {
  std::string title;
  std::getline(std::ifstream(file), title);
  return title.find(kTitle) != std::string::npos;
}

void write_retry_manifest(const fs::path& file, CohortStatus& status) {
  const char separator = lower_case(file.extension()) == ".tsv" ? '\t' : ',';
  size_t channels = 1;
  std::string rows;
  for (const CaseStatus& each : status.cases) {
    if (each.state == CaseStatus::State::kDone) continue;
    if (!survives_reading(each.name) || !std::ranges::all_of(each.inputs, [](const fs::path& path) {
          return path.empty() || survives_reading(path);
        })) {
      status.warnings.push_back(each.name + " is left out of the manifest, which cannot hold a " +
                                "quotation mark, a line break or a final space; rename it");
      continue;
    }
    channels = std::max(channels, each.inputs.size());
    rows += name_cell(each.name);
    for (const fs::path& input : each.inputs) rows += separator + quoted_cell(input);
    rows += '\n';
  }
  std::string header = std::string(kTitle) + "\ncase";
  for (size_t channel = 0; channel < channels; ++channel)
    header += separator + ("channel_" + std::to_string(channel));
  prepare_folder(file.parent_path());
  write_text_file(file, header + '\n' + rows);
}

}  // namespace tileseg
