#include "batch/memory_budget.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "scan_geometry.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

/// Library code that is not paged in yet, stacks, and the heap's small change.
constexpr int64_t kUnaccountedBytes = 20'000'000;

int64_t resident_bytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGE_SIZE);
}

}  // namespace

MemoryBudget::MemoryBudget(const std::vector<Case>& cases, const ModelFolder& model,
                           const Predictor& predictor, const BatchOptions& options)
    : predictor_(predictor),
      options_(options),
      resident_(resident_bytes() + kUnaccountedBytes),
      working_(resident_ + predictor.working_bytes()) {
  plan_.memory_limit =
      options.memory_limit > 0 ? options.memory_limit : available_resources().memory_bytes;
  const bool prepares_ahead = predictor.options().device.type != Device::Type::kCpu;
  int64_t running = 0;
  Needs largest;
  for (const Case& files : cases) {
    CasePlan& plan = plan_.cases.emplace_back(files.name, files.done, files.problem);
    peak_until_prepared_.push_back(0);
    if (files.done || !files.problem.empty()) continue;
    try {
      const Needs needs = plan_case(files, model, plan);
      const int64_t until_prepared =
          (running == 0 ? resident_ : working_) + std::max(needs.reading, needs.preparing);
      peak_until_prepared_.back() = until_prepared;
      plan.peak_bytes = std::max(until_prepared, working_ + needs.predicting);
      plan_.peak_bytes = std::max(plan_.peak_bytes, plan.peak_bytes);
      const int64_t ahead = prepares_ahead ? needs.preparing : 0;
      largest = {.waiting = std::max({largest.waiting, needs.waiting, ahead}),
                 .reading = std::max({largest.reading, needs.reading, ahead}),
                 .writing = std::max(largest.writing, needs.writing)};
      ++running;
    } catch (const InputError& error) {
      plan.error = error.what();
    }
  }
  // Every other case in flight waits with its scan, unless a reader or a writer is at work on it.
  const auto peak_with = [&, alone = plan_.peak_bytes](int64_t others) {
    const auto extra = [&](int workers, int64_t bytes) {
      return std::min<int64_t>(others, std::max(workers, 1)) *
             std::max<int64_t>(0, bytes - largest.waiting);
    };
    return alone + others * largest.waiting + extra(options.readers, largest.reading) +
           extra(options.writers, largest.writing);
  };
  int64_t others = std::clamp<int64_t>(running - 1, 0, int64_t{options.readers} + options.writers);
  while (others > 0 && peak_with(others) > plan_.memory_limit) --others;
  plan_.cases_at_once = 1 + others;
  plan_.peak_bytes = peak_with(others);
}

MemoryBudget::Needs MemoryBudget::plan_case(const Case& files, const ModelFolder& model,
                                            CasePlan& plan) const {
  const ScanHeader header = read_scan_header(files.inputs, model.reader, options_.reorient);
  const int64_t label_buffer =
      files.previous_stage.empty()
          ? 0
          : read_scan_header({files.previous_stage}, model.reader).buffer_bytes_per_value;
  Estimate estimate;
  try {
    estimate = predictor_.estimate(header.shape, header.spacing);
  } catch (const InputError& error) {
    throw InputError(files.inputs.front().string() + ": " + error.what());
  }
  plan.tiles = estimate.tiles;
  plan.passes = estimate.passes;

  const int64_t voxels = voxel_count(header.shape);
  const int64_t values = voxels * std::ssize(model.model.pipeline().channels);
  const int64_t scan = values * int64_t{sizeof(float)};
  const int64_t earlier_labels = files.previous_stage.empty() ? 0 : voxels;

  // Earlier labels are read as floats, while the scan is held, and kept in 16 bits.
  return {.waiting = scan + earlier_labels * 2,
          .reading = scan + std::max(values * header.buffer_bytes_per_value,
                                     earlier_labels * (4 + std::max<int64_t>(2, label_buffer))),
          .preparing = scan + earlier_labels * 2 + estimate.preparing_bytes,
          .predicting = predicting_bytes(estimate, header.shape),
          .writing = writing_bytes(header.shape)};
}

int64_t MemoryBudget::writing_bytes(const Shape& scan_shape) const {
  // The labels, reoriented and then encoded; or the labels and one class of probabilities.
  return voxel_count(scan_shape) * (options_.save_probabilities ? 7 : 6);
}

int64_t MemoryBudget::predicting_bytes(const Estimate& estimate, const Shape& scan_shape) const {
  return std::max(
      estimate.predicting_bytes + (options_.save_probabilities ? estimate.probability_bytes : 0),
      writing_bytes(scan_shape));
}

void MemoryBudget::require_within_limit(int64_t tested, int64_t needed) const {
  if (tested <= plan_.memory_limit) return;
  throw InputError("the case needs " + gigabytes(needed) + " of memory, but the limit is " +
                   gigabytes(plan_.memory_limit) +
                   " (--memory_limit, or else the cgroup's or the machine's)");
}

void MemoryBudget::require_room_to_prepare(size_t index) const {
  require_within_limit(peak_until_prepared_[index], plan_.cases[index].peak_bytes);
}

void MemoryBudget::require_room_to_predict(const PreparedScan& scan,
                                           const Shape& scan_shape) const {
  const int64_t needed = working_ + predicting_bytes(predictor_.estimate(scan), scan_shape);
  require_within_limit(needed, needed);
}

}  // namespace tileseg
