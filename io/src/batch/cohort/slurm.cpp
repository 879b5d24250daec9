#include <charconv>
#include <cstdlib>

#include "cases/cases.h"
#include "formats/formats.h"
#include "outputs/mask.h"
#include "tileseg/cohort.h"

namespace tileseg {
namespace {

int64_t array_variable(const std::string& ending) {
  const std::string name = "SLURM_ARRAY_TASK_" + ending;
  const char* found = std::getenv(name.c_str());
  if (found == nullptr) {
    throw OptionError("a Slurm task needs a job array (sbatch --array), but " + name +
                      " is not set");
  }
  const std::string text = found;
  int value = 0;
  const char* last = text.data() + text.size();
  if (const auto [end, error] = std::from_chars(text.data(), last, value);
      error != std::errc() || end != last || value < 0) {
    throw OptionError(name + " must be a whole number, found '" + text + "'");
  }
  return value;
}

}  // namespace

BatchOptions as_slurm_task(BatchOptions options) {
  const bool is_one_volume = writes_single_file(options);
  if (is_one_volume && !is_written_by_boxes(options.output)) {
    throw OptionError(
        "a Slurm task needs a folder for the results, or one volume's .ome.zarr or .tif, not " +
        options.output.string());
  }
  const int64_t index = array_variable("ID");
  const int64_t count = array_variable("COUNT");
  const int64_t first = array_variable("MIN");
  const int64_t span = array_variable("MAX") - first;
  // Slurm's own variable for the step can be 1 for an array that is given as a list.
  const int64_t step = count > 1 ? span / (count - 1) : 1;
  if (count < 1 || step < 1 || step * (count - 1) != span || index < first ||
      index > first + span || (index - first) % step != 0) {
    throw OptionError("a Slurm array needs evenly spaced indices, as in --array=0-99, but task " +
                      std::to_string(index) + " is one of " + std::to_string(count) + " from " +
                      std::to_string(first) + " to " + std::to_string(first + span));
  }
  options.parts = static_cast<int>(count);
  options.part = static_cast<int>((index - first) / step);
  options.continue_prediction = true;
  if (!options.report.empty()) return options;
  options.report = is_one_volume
                       ? options.output.parent_path() / (mask_stem(options.output) + "_reports/")
                       : options.output / "reports/";
  return options;
}

}  // namespace tileseg
