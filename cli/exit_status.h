// The program's exit statuses, other than 0.
#pragma once

namespace tileseg::cli {

inline constexpr int kSomethingFailed = 1;  ///< A case, or one of the doctor's checks.
inline constexpr int kWrongCallOrModel = 2;

}  // namespace tileseg::cli
