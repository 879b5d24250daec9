#include "batch/memory_budget.h"

#include <algorithm>

#include "files/process_memory.h"
#include "scan/scan_geometry.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLabelBytes = sizeof(uint16_t);

/// What a block on the heap takes beside its content.
constexpr int64_t kBlockBytes = 32;

int64_t heap_bytes(const std::string& text) { return std::ssize(text) + kBlockBytes; }

/// A path keeps its text, and each of its parts as a path again.
int64_t heap_bytes(const std::filesystem::path& path) {
  const int64_t parts = std::distance(path.begin(), path.end());
  return 2 * heap_bytes(path.native()) + parts * (int64_t{sizeof(path)} + kBlockBytes);
}

/// What a batch keeps of each case to its end: the plan, the result, and a place in the report's
/// order of review. The report's entries themselves are written one by one.
int64_t record_bytes(const BatchInputs& inputs) {
  // Room for an error or a few warnings, beside the file's name that each starts with.
  constexpr int64_t kMessageBytes = 600;
  int64_t bytes = 0;
  for (const Case& files : inputs.cases) {
    bytes += int64_t{sizeof(CasePlan) + sizeof(CaseResult)} + kMessageBytes +
             4 * heap_bytes(files.name) + 2 * heap_bytes(files.problem) + heap_bytes(files.output);
    for (const std::filesystem::path& input : files.inputs)
      bytes += int64_t{sizeof(input)} + heap_bytes(input) + heap_bytes(input.native());
  }
  return bytes;
}

/// Any thread that carries cases may come to predict, and then gets a team of its own.
int64_t most_threads(const ModelSet& models, const BatchOptions& options, int64_t cases) {
  const int64_t carriers = std::min(cases, static_cast<int64_t>(models.replica_count()) *
                                               (int64_t{1} + options.readers + options.writers));
  return carriers * (thread_count() + 2);  // one takes digests, and one decodes DICOM
}

bool turns_any_scan(const BatchInputs& inputs) {
  return std::ranges::any_of(inputs.scans, [](const ScanPlan& scan) {
    return !scan.reorient.empty() && !scan.turned_to.empty();
  });
}

}  // namespace

MemoryBudget::MemoryBudget(const BatchInputs& inputs, const ModelSet& models,
                           const OutputPlan& outputs, const BatchOptions& options)
    : models_(models),
      options_(options),
      channels_(std::ssize(models.first_member().model.pipeline().channels)),
      task_(models, outputs.needs, turns_any_scan(inputs)),
      fixed_(resident_bytes() + kUnaccountedBytes + working_bytes(models)),
      working_(fixed_ + record_bytes(inputs)),
      resident_(working_ - working_bytes(models)) {
  plan_.memory_limit = options.memory_limit;
  int64_t overlap_limit = plan_.memory_limit;
  if (plan_.memory_limit == 0) {
    // A case is refused only if it cannot fit alone, but cases overlap only where that is safe.
    plan_.memory_limit = std::min(available_resources().memory_bytes,
                                  resident_bytes_within_ulimits(most_threads(models, options, 1)));
    overlap_limit = std::min(plan_.memory_limit,
                             resident_bytes_within_ulimits(
                                 most_threads(models, options, std::ssize(inputs.cases)), true));
  }
  plan_.peak_bytes = working_;
  plan_.cases.reserve(inputs.cases.size());
  needed_to_start_.reserve(inputs.cases.size());
  plan_.passed_over = inputs.passed_over;
  int64_t running = 0;
  Needs largest;
  const BlockBudget blocks{models, options, inputs, outputs, working_, plan_.memory_limit};
  for (size_t i = 0; i < inputs.cases.size(); ++i) {
    const Case& files = inputs.cases[i];
    CasePlan& plan = plan_.cases.emplace_back(files.name, files.done, files.problem);
    plan.turned_to = inputs.scans[i].turned_to;
    plan.warnings = inputs.warnings[i];
    needed_to_start_.push_back(0);
    if (files.done || !files.problem.empty()) continue;
    try {
      const Needs needs = plan_case(blocks, i, running == 0);
      plan_.peak_bytes = std::max(plan_.peak_bytes, plan.peak_bytes);
      const int64_t ahead = prepares_ahead(models) ? needs.preparing : 0;
      largest = {.waiting = std::max({largest.waiting, needs.waiting, ahead}),
                 .reading = std::max({largest.reading, needs.reading, ahead}),
                 .predicting = std::max({largest.predicting, needs.preparing, needs.predicting}),
                 .writing = std::max(largest.writing, needs.writing)};
      ++running;
    } catch (const InputError& error) {
      plan.error = error.what();
    }
  }
  plan_overlap(largest, running, overlap_limit);
  plan_.notices = inputs.notices;
  if (blocked_.empty()) return;
  const auto& [index, example] = *blocked_.begin();
  plan_.notices.push_back(blocks_notice(inputs.cases[index].name, example, blocked_.size()));
}

MemoryBudget::Needs MemoryBudget::plan_case(const BlockBudget& blocks, size_t index,
                                            bool is_first) {
  const Case& files = blocks.inputs.cases[index];
  const ScanHeader& header = blocks.inputs.scans[index].header;
  CasePlan& plan = plan_.cases.back();
  std::string reason;  // Why the case has no other way than blocks.
  if (options_.block_size > 0) reason = "`block_size` asks for blocks";
  if (shares_blocks(options_)) reason = "parts share one volume by its blocks";
  if (channels_ * voxel_count(header.shape) > kMostWholeValues)
    reason = "it is too large to run whole";
  Needs whole;
  if (reason.empty()) {
    whole = plan_whole(files, header, plan);
    const int64_t until_prepared =
        (is_first ? resident_ : working_) + std::max(whole.reading, whole.preparing);
    plan.peak_bytes = std::max(until_prepared, working_ + whole.predicting);
    needed_to_start_.back() = must_fit_uncropped(models_.task()) ? plan.peak_bytes : until_prepared;
    if (plan.peak_bytes <= plan_.memory_limit) return whole;
  }
  try {
    const BlockedCase& blocked = blocked_[index] = blocks.plan(index);
    needed_to_start_.back() = 0;
    plan.block = blocked.block;
    plan.tiles = blocked.tiles;
    plan.passes = blocked.passes;
    plan.peak_bytes = working_ + blocked.peak_bytes;
    const int64_t bytes = blocked.peak_bytes;
    return {bytes, bytes, bytes, bytes, bytes};
  } catch (const InputError& error) {
    if (!reason.empty())
      throw InputError(files.inputs.front().string() + ": " + reason + ", but " + error.what());
    // Cropping may yet make the case fit.
    objections_to_blocks_[index] = error.what();
    plan.warnings.push_back(files.name + " may not fit into memory, and " + error.what());
    return whole;
  }
}

const BlockedCase* MemoryBudget::blocks_for(size_t index) const {
  const auto found = blocked_.find(index);
  return found == blocked_.end() ? nullptr : &found->second;
}

bool MemoryBudget::runs_side_by_side(int workers) const {
  return workers > 1 || models_.replica_count() > 1;
}

void MemoryBudget::plan_overlap(const Needs& largest, int64_t running, int64_t limit) {
  const auto replicas = static_cast<int64_t>(models_.replica_count());
  // Every other case in flight waits, unless it is being read, written or predicted.
  const auto peak_with = [&, alone = plan_.peak_bytes](int64_t others) {
    const auto extra = [&](int64_t workers, int64_t bytes) {
      return std::min(others, workers) * std::max<int64_t>(0, bytes - largest.waiting);
    };
    const auto at_work = [&](int workers) { return runs_side_by_side(workers) ? others : 1; };
    return alone + others * largest.waiting + extra(replicas - 1, largest.predicting) +
           extra(at_work(options_.readers), largest.reading) +
           extra(at_work(options_.writers), largest.writing);
  };
  const int64_t most = replicas * (int64_t{1} + options_.readers + options_.writers);
  int64_t others = std::clamp<int64_t>(running, 1, most) - 1;
  while (others > 0 && peak_with(others) > limit) --others;
  plan_.cases_at_once = 1 + others;
  plan_.peak_bytes = peak_with(others);
}

MemoryBudget::Needs MemoryBudget::plan_whole(const Case& files, const ScanHeader& header,
                                             CasePlan& plan) const {
  const ImageReader reader = models_.first_member().reader;
  const int64_t label_buffer =
      files.previous_stage.empty()
          ? 0
          : read_scan_header({files.previous_stage}, reader).buffer_bytes_per_value;
  const int64_t voxels = voxel_count(header.shape);
  const int64_t values = voxels * channels_;
  const int64_t scan = values * kFloatBytes;
  const int64_t earlier_labels = files.previous_stage.empty() ? 0 : voxels;

  // Earlier labels are read as floats, while the scan is held, and kept in 16 bits.
  const int64_t as_read = scan + earlier_labels * kLabelBytes;
  TaskBounds bounds;
  try {
    bounds = task_.bounds(header.shape, header.spacing);
  } catch (const InputError& error) {
    throw InputError(files.inputs.front().string() + ": " + error.what());
  }
  plan.tiles = bounds.tiles;
  plan.passes = bounds.passes;
  return {.waiting = std::max(as_read, task_.held_bytes(voxels) + voxels * kLabelBytes),
          .reading =
              scan + std::max(values * header.buffer_bytes_per_value,
                              earlier_labels * (kFloatBytes + std::max(kLabelBytes, label_buffer))),
          .preparing = as_read + bounds.preparing_bytes,
          .predicting = bounds.predicting_bytes,
          .writing = task_.finishing_bytes(voxels)};
}

void MemoryBudget::require_within_limit(size_t index, int64_t tested, int64_t needed) const {
  if (tested <= plan_.memory_limit) return;
  const auto objection = objections_to_blocks_.find(index);
  throw InputError(over_the_limit(needed, plan_.memory_limit).what() +
                   (objection == objections_to_blocks_.end()
                        ? ""
                        : ". Blocks do not help, as " + objection->second));
}

void MemoryBudget::require_room_to_start(size_t index) const {
  require_within_limit(index, needed_to_start_[index], plan_.cases[index].peak_bytes);
}

void MemoryBudget::require_room_to_predict(size_t index, const PreparedScan& scan,
                                           const Shape& scan_shape) const {
  const int64_t needed = working_ + task_.predicting_bytes(scan, voxel_count(scan_shape));
  require_within_limit(index, needed, needed);
}

void MemoryBudget::require_room_for_step(size_t index, int64_t bytes,
                                         const Shape& scan_shape) const {
  const int64_t voxels = voxel_count(scan_shape);
  const int64_t needed =
      working_ + std::max(task_.held_bytes(voxels) + bytes, task_.finishing_bytes(voxels));
  require_within_limit(index, needed, needed);
}

}  // namespace tileseg
