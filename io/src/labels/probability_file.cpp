#include "labels/probability_file.h"

#include <cerrno>

#include "support/boxes.h"
#include "support/nameless_file.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

}  // namespace

ProbabilityFile::ProbabilityFile(const std::filesystem::path& folder, const Shape& scan_shape,
                                 bool has_background_class)
    : folder_(folder), shape_(scan_shape), has_background_class_(has_background_class) {
  scratch_ = open_nameless_file(folder);
  require_good();
}

void ProbabilityFile::require_good() const {
  if (scratch_) return;
  throw OutputError("the scratch file for the probabilities, in " + folder_.string() +
                    ", failed: " + std::generic_category().message(errno));
}

void ProbabilityFile::add(const ProbabilityBlock& block) {
  const int64_t bytes = block.values.size() * kFloatBytes;
  const auto [stored, is_new] =
      blocks_.try_emplace(block.box.origin, block.box.shape, scratch_bytes_);
  if (is_new) scratch_bytes_ += bytes;
  scratch_.seekp(stored->second.offset);
  scratch_.write(reinterpret_cast<const char*>(block.values.data()), bytes).flush();
  require_good();
}

void ProbabilityFile::add_one_outside_the_blocks(std::span<float> sums) const {
  const Shape& first = blocks_.begin()->first;
  const auto& [last, last_block] = *blocks_.rbegin();
  const auto inside = [&](int axis, int64_t at) {
    return at >= first[axis] && at < last[axis] + last_block.shape[axis];
  };
  for (int64_t line = 0; line < shape_[0] * shape_[1]; ++line) {
    const bool crosses = inside(0, line / shape_[1]) && inside(1, line % shape_[1]);
    for (int64_t x = 0; x < shape_[2]; ++x) {
      if (!crosses || !inside(2, x)) sums[line * shape_[2] + x] += 1;
    }
  }
}

void ProbabilityFile::add_piece_to(int64_t index, std::span<float> sums) {
  if (index == 0 && has_background_class_) add_one_outside_the_blocks(sums);
  std::vector<float> values;
  for (const auto& [origin, block] : blocks_) {
    values.resize(voxel_count(block.shape));
    const int64_t bytes = std::ssize(values) * kFloatBytes;
    scratch_.seekg(block.offset + index * bytes);
    scratch_.read(reinterpret_cast<char*>(values.data()), bytes);
    require_good();
    for_each_shared_row({origin, block.shape}, {{}, shape_},
                        [&](int64_t in_block, int64_t in_scan, int64_t /*length*/) {
                          for (int64_t x = 0; x < block.shape[2]; ++x)
                            sums[in_scan + x] += values[in_block + x];
                        });
  }
}

}  // namespace tileseg
