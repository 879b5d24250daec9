// One scan on its way from a caller's source to a caller's sink, for Session::run_blocks.
#pragma once

#include "task/replica_pool.h"
#include "tileseg/session.h"

namespace tileseg {

/// The replicas must be idle. `session` gives the memory limit and the scratch folder.
BlockResult run_in_blocks(ModelSet& models, ReplicaPool& replicas, const SessionOptions& session,
                          const VolumeSource& source, const VolumeSink& sink,
                          const BlockRequest& request);

}  // namespace tileseg
