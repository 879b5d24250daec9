#include "task/block_walk.h"

#include "files/stopwatch.h"
#include "support/boxes.h"
#include "support/strided.h"

namespace tileseg {
namespace {

/// Returns the part of `box` before and the part from a position along an axis.
std::pair<Box, Box> cut(const Box& box, int axis, int64_t position) {
  std::pair halves{box, box};
  halves.first.shape[axis] = position - box.origin[axis];
  halves.second.origin[axis] = position;
  halves.second.shape[axis] -= halves.first.shape[axis];
  return halves;
}

/// Halves `region` again and again between chunks, so that the parts get about as much of `work`.
/// The share has no voxels if there are too few chunks for all.
Box share_of(Box region, Box work, const Shape& chunk, int part, int parts) {
  while (parts > 1) {
    const auto chunks = [&](int axis) { return ceil_div(work.shape[axis], chunk[axis]); };
    const int axis = std::ranges::max(
        {0, 1, 2}, {}, [&](int each) { return std::pair(chunks(each) > 1, work.shape[each]); });
    if (chunks(axis) == 1) return part == 0 ? region : Box();
    const int lower = parts / 2;
    const int64_t taken =
        std::clamp<int64_t>((chunks(axis) * lower + parts / 2) / parts, 1, chunks(axis) - 1);
    const auto [before, after] = cut(region, axis, work.origin[axis] + taken * chunk[axis]);
    region = part < lower ? before : after;
    work = intersection(work, region);
    parts = part < lower ? lower : parts - lower;
    if (part >= lower) part -= lower;
  }
  return region;
}

/// Returns six boxes, of which some may have no voxels, that fill `outer` around `inner`.
std::vector<Box> margins_around(const Box& inner, Box outer) {
  std::vector<Box> margins;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [before, rest] = cut(outer, axis, inner.origin[axis]);
    const auto [middle, after] = cut(rest, axis, inner.origin[axis] + inner.shape[axis]);
    margins.insert(margins.end(), {before, after});
    outer = middle;
  }
  return margins;
}

template <class T>
Buffer<T> filled(const Shape& shape, T value) {
  Buffer<T> values(voxel_count(shape));
  std::ranges::fill(values, value);
  return values;
}

}  // namespace

void BlockWalk::stop_if_asked() const {
  if (request_.should_stop && request_.should_stop()) throw Cancelled();
}

const ScanSurvey& BlockWalk::survey() {
  if (survey_) return *survey_;
  const Stopwatch watch(outcome_.prepare_seconds);
  std::vector<Model> all;
  for (const Task::Stage& stage : models_.stages()) all.push_back(stage.folder.model);
  survey_ = std::make_unique<ScanSurvey>(source_, all, limits_.scratch_folder,
                                         [this] { stop_if_asked(); });
  const std::array<int, 3>& transpose = all.front().pipeline().transpose;
  crop_ = {permute(survey_->crop().origin, transpose), permute(survey_->crop().shape, transpose)};
  return *survey_;
}

std::vector<Box> BlockWalk::missing_blocks(const Box& region, const VolumeSink& sink) const {
  std::vector<Box> missing;
  const Cells blocks(region, counts_.shape);
  for (int64_t index = 0; index < blocks.count(); ++index) {
    stop_if_asked();
    Box lacking = sink.has_chunk ? Box() : blocks[index];
    const Cells chunks(blocks[index], sink.chunk);
    for (int64_t chunk = 0; sink.has_chunk && chunk < chunks.count(); ++chunk) {
      if (!sink.has_chunk(chunks[chunk])) lacking = enclosing(lacking, chunks[chunk]);
    }
    if (voxel_count(lacking.shape) > 0) missing.push_back(lacking);
  }
  return missing;
}

void BlockWalk::write_background(const Box& block, const VolumeSink& sink) const {
  const Dataset& dataset = models_.task().dataset();
  for (int64_t index = 0; sink.write_probabilities && index < dataset.output_channels(); ++index) {
    stop_if_asked();
    const bool is_background = index == 0 && dataset.region_labels.empty();
    sink.write_probabilities(block, index, filled(block.shape, is_background ? 1.0F : 0.0F));
  }
  stop_if_asked();
  sink.write_labels(block, {block.shape, filled<uint16_t>(block.shape, 0)});
}

void BlockWalk::predict_block(const Box& block, const BlockPlan& plan, const VolumeSink& sink,
                              ReplicaPool& replicas, bool split) {
  const auto on_progress = [this](int64_t done, int64_t /*tiles_of_block*/) {
    if (request_.on_progress) request_.on_progress(outcome_.report.tiles + done, tiles_);
  };
  TaskRun run(
      models_, plan.needs(),
      {.scan = {source_.channels, block.shape, source_.spacing, {}},
       .scratch_folder = limits_.scratch_folder,
       .request = {.on_progress = on_progress, .should_stop = request_.should_stop},
       .prepare_block = [&](size_t stage) { return plan.cutter(stage).prepare(*survey_, block); }});
  Consensus& consensus = run.predict(replicas, split);
  outcome_.add(run.outcome());
  const Stopwatch watch(outcome_.write_seconds);
  const int64_t classes = models_.task().dataset().output_channels();
  for (int64_t index = 0; sink.write_probabilities && index < classes; ++index) {
    stop_if_asked();
    Buffer<float> mean(voxel_count(block.shape));
    consensus.average_next_class(mean);
    sink.write_probabilities(block, index, mean);
  }
  consensus.finish([this] { stop_if_asked(); });
  sink.write_labels(block, consensus.labels());
  ++counts_.predicted;
}

void BlockWalk::predict(const VolumeSink& sink, int part, int parts, ReplicaPool& replicas,
                        bool split) {
  const Box whole{{}, source_.shape};
  const Box crop = survey().crop();
  const BlockPlan plan(models_, source_, crop, sink.chunk, sink.write_probabilities != nullptr);
  outcome_.resampled_shape = plan.cutter(models_.stages().size() - 1).resampled_shape();
  const Box around_crop = Cells(whole, sink.chunk).meeting(crop).region();
  const Box share = share_of(whole, around_crop, sink.chunk, part, parts);
  if (voxel_count(share.shape) == 0) return;
  const Box work = intersection(share, around_crop);
  counts_.shape = plan.choose(work.shape, limits_);

  const std::vector<Box> blocks = missing_blocks(work, sink);
  counts_.resumed = Cells(work, counts_.shape).count() - std::ssize(blocks);
  for (const Box& block : blocks) tiles_ += plan.tiles(block);
  for (const Box& block : blocks) predict_block(block, plan, sink, replicas, split);
  for (const Box& margin : margins_around(work, share)) {
    for (const Box& block : missing_blocks(margin, sink)) write_background(block, sink);
  }
}

}  // namespace tileseg
