// ITK and GDCM do not free everything when they fail.
#pragma once

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace tileseg {

/// LeakSanitizer passes over what this thread allocates meanwhile.
#ifdef __SANITIZE_ADDRESS__
using LibraryMayLeak = __lsan::ScopedDisabler;
#else
struct [[maybe_unused]] LibraryMayLeak {};
#endif

}  // namespace tileseg
