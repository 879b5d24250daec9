#include "result_commands.h"

namespace tileseg::cli {

void add_result_commands(CLI::App& /*app*/, std::function<int()>& /*action*/) {}

}  // namespace tileseg::cli
