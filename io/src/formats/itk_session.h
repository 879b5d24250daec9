// The way into ITK and the libraries that come with it: NrrdIO and GDCM.
#pragma once

#include <mutex>

namespace tileseg {

/// While it lives, no other thread uses these libraries, which keep errors and settings in global
/// variables.
class ItkSession {
 public:
  ItkSession();

 private:
  std::scoped_lock<std::mutex> lock_;
};

}  // namespace tileseg
