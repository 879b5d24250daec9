// libFuzzer's entry point. TILESEG_FUZZ_TARGET names one of the targets.
#include <cstdint>

#include "fuzz/image_header.h"
#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tileseg::TILESEG_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
