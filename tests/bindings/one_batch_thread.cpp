// Linked into a build with ThreadSanitizer, which cannot see how TBB orders a batch's steps.
#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>

namespace {

class OneBatchThread : public testing::Environment {
  tbb::global_control limit_{tbb::global_control::max_allowed_parallelism, 1};
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest's way, without a main.
const testing::Environment* const kRegistered =
    testing::AddGlobalTestEnvironment(new OneBatchThread);

}  // namespace
