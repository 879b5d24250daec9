// The fuzzers do not link the engine's threads.
#include "tileseg/options.h"

int tileseg::thread_count() { return 1; }
