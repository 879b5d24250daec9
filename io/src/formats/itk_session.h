// The way into ITK and the libraries that come with it: NrrdIO, MetaIO and GDCM.
#pragma once

#include <mutex>

namespace tileseg {

/// While it lives, no other thread uses these libraries, which keep errors and settings in global
/// variables, and what this thread writes to std::cerr and std::cout is dropped.
class ItkSession {
 public:
  ItkSession();
  ItkSession(const ItkSession&) = delete;
  ItkSession& operator=(const ItkSession&) = delete;
  ~ItkSession();

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace tileseg
