#include "batch/block_budget.h"

#include "batch/block_store.h"
#include "files/text.h"
#include "formats/formats.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

void refuse_whole_outputs(const BatchOptions& options) {
  if (options.save_probabilities)
    throw InputError("`save_probabilities` cannot run by blocks, but `probability_store` can");
  if (options.save_uncertainty) throw InputError("`save_uncertainty` cannot run by blocks");
  if (!options.probability_maps.empty())
    throw InputError("`probability_maps` cannot run by blocks, but `probability_store` can");
}

/// Says what needs all of the labels in memory, and the way out. Both are empty if nothing does.
std::pair<std::string, std::string> step_on_whole_mask(const BlockBudget& batch,
                                                       const Case& files) {
  const BatchOptions& options = batch.options;
  const std::string leave_out = "leave it out";
  if (options.keep_largest) return {"`keep_largest`", leave_out};
  if (!batch.outputs.postprocessing.empty())
    return {"the postprocessing of " + batch.outputs.postprocessing.file().string(), leave_out};
  if (options.preview) return {"`preview`", leave_out};
  if (options.statistics) return {"`statistics`", leave_out};
  if (options.dicom_seg) return {"`dicom_seg`", leave_out};
  if (options.dicom_rtstruct) return {"`dicom_rtstruct`", leave_out};
  if (is_written_by_boxes(files.output)) return {};
  return {"a " + parse_image_name(files.output).value_or(ImageName()).ending + " file",
          "write .ome.zarr or .tif"};
}

}  // namespace

BlockedCase BlockBudget::plan(size_t index) const {
  refuse_whole_outputs(options);
  const Case& files = inputs.cases[index];
  const ScanHeader& header = inputs.scans[index].header;
  BlockedCase blocked{.chunk = BlockStore::chunk_for_case(header.shape, options)};
  const auto require_room = [&](int64_t bytes, const std::string& need,
                                const std::string& way_out) {
    blocked.peak_bytes = std::max(blocked.peak_bytes, bytes);
    if (used_bytes + bytes <= limit) return;
    throw InputError(need + " " + gigabytes(used_bytes + bytes) + " of memory; " + way_out);
  };

  const int64_t channels = std::ssize(models.first_member().model.pipeline().channels);
  const int64_t voxels = voxel_count(header.shape);
  const std::optional<BoxedScan> boxes = inputs.planner.open(files.inputs, inputs.scans[index]);
  const VolumeSource source =
      boxes ? boxes->source : VolumeSource{channels, header.shape, header.spacing};
  const Box whole{{}, header.shape};
  const BlockPlan plan(models, source, whole, blocked.chunk, options.probability_store);
  const int64_t reading = channels * voxels * (kFloatBytes + header.buffer_bytes_per_value);
  blocked.reads_by_boxes = boxes.has_value();
  if (!boxes) {
    require_room(reading, "the scan can be read only whole, which takes",
                 "save it as OME-Zarr or tiled TIFF");
  }

  const auto [step, way_out] = step_on_whole_mask(*this, files);
  blocked.writes_by_boxes = step.empty();
  TaskNeeds finishing = outputs.needs;
  finishing.consensus = {};
  finishing.writes_boxes = true;
  if (!step.empty()) {
    require_room(
        std::max(TaskMemory(models, finishing, /*turns_scans=*/false).finishing_bytes(voxels),
                 finishing.scan_voxels ? reading + boxed_writing_bytes(voxels) : 0),
        step + " needs the whole mask at once, which takes", way_out);
  }

  const int64_t held = boxes ? 0 : channels * voxels * kFloatBytes;
  require_room(held + std::max(plan.least_bytes(), boxed_writing_bytes(voxels)),
               "the smallest blocks take", "raise `memory_limit`");
  blocked.limits = {
      room_for_blocks(limit - used_bytes - held, plan.least_bytes(), options.memory_limit > 0),
      options.block_size, std::filesystem::absolute(files.output).parent_path()};
  blocked.block = plan.choose(header.shape, blocked.limits);
  blocked.limits.bytes = plan.peak_bytes(blocked.block);
  blocked.peak_bytes = std::max(blocked.peak_bytes, held + blocked.limits.bytes);
  const TaskBounds counts = plan.count(whole, blocked.block);
  blocked.tiles = counts.tiles;
  blocked.passes = counts.passes;
  blocked.whole_tiles = plan.tiles(whole);
  return blocked;
}

std::string blocks_notice(const std::string& name, const BlockedCase& blocked, size_t cases) {
  const int64_t percent = 100 * (blocked.tiles - blocked.whole_tiles) / blocked.whole_tiles;
  return (cases > 1 ? std::to_string(cases) + " cases run in blocks. " : "") + name +
         " runs in blocks of " + to_string(blocked.block) + " voxels, which takes " +
         std::to_string(percent) + "% more tiles than a run on the whole";
}

}  // namespace tileseg
