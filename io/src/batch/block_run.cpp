#include "batch/block_run.h"

#include "batch/scan_run.h"
#include "files/process_memory.h"
#include "files/text.h"
#include "task/block_walk.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

void check(const Task& task, const VolumeSource& source, const VolumeSink& sink,
           const BlockRequest& request) {
  if (!source.read || !sink.write_labels)
    throw OptionError("the source needs a `read`, and the sink a `write_labels`");
  if (std::ranges::min(source.chunk) < 1 || std::ranges::min(sink.chunk) < 1)
    throw OptionError("a chunk's sides must be at least 1");
  if (request.block_size < 0) throw OptionError("`block_size` cannot be negative");
  if (request.part < 0 || request.part >= request.parts) {
    throw OptionError("parts count from 0, so there is no part " + std::to_string(request.part) +
                      " of " + std::to_string(request.parts));
  }
  if (!task.postprocessing(Postprocessing()).empty()) {
    throw OptionError(
        "the postprocessing that nnU-Net chose for the task cannot run by blocks; load the task "
        "without it");
  }
  value_count(source.shape, source.channels);
  const int64_t channels = std::ssize(task.first_member().model.pipeline().channels);
  if (source.channels != channels) {
    throw InputError("the model takes " + counted(channels, "channel") + ", but the scan has " +
                     std::to_string(source.channels));
  }
}

}  // namespace

BlockResult run_in_blocks(ModelSet& models, ReplicaPool& replicas, const SessionOptions& session,
                          const VolumeSource& source, const VolumeSink& sink,
                          const BlockRequest& request) {
  check(models.task(), source, sink, request);
  const int64_t least =
      BlockPlan(models, source, {{}, source.shape}, sink.chunk, sink.write_probabilities != nullptr)
          .least_bytes();
  const bool is_limit_given = session.memory_limit > 0;
  const int64_t limit = is_limit_given ? session.memory_limit : available_resources().memory_bytes;
  const int64_t used = resident_bytes() + kUnaccountedBytes + working_bytes(models);
  if (used + least > limit) throw over_the_limit(used + least, limit);

  BlockWalk walk(models, source,
                 {room_for_blocks(limit - used, least, is_limit_given), request.block_size,
                  given_or_temporary(session.scratch_folder)},
                 {.on_progress = request.on_progress, .should_stop = request.should_stop});
  walk.predict(sink, request.part, request.parts, replicas, /*split=*/true);
  return {walk.counts(), walk.outcome().report, walk.outcome().warnings};
}

}  // namespace tileseg
