// Signals and standard streams, which the library leaves to the program.
#pragma once

#include "tileseg/batch.h"

namespace tileseg::cli {

/// From now on, a write to a closed stream or past `ulimit -f` fails, and does not end the program.
void survive_failed_writes();

/// Flushes standard output. Returns `status`, or a failure if some of that output was lost.
int with_output_checked(int status);

/// The same callbacks, except that from the start of the cases SIGINT and SIGTERM ask them to stop.
/// A second signal of the same kind ends the program at once.
BatchCallbacks stopping_on_signals(BatchCallbacks callbacks);

/// If such a signal came, ends the program by it, so that a calling script stops too.
void end_if_signalled();

}  // namespace tileseg::cli
