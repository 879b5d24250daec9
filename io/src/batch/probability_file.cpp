#include "batch/probability_file.h"

#include <algorithm>
#include <cerrno>

#include "results/npz_file.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

void require_good(const std::ios& stream) {
  if (!stream) {
    throw OutputError("the scratch file for the probabilities, beside the results, failed: " +
                      std::generic_category().message(errno));
  }
}

}  // namespace

ProbabilityFile::ProbabilityFile(const std::filesystem::path& scratch, const Model& model,
                                 const Shape& scan_shape)
    : scratch_(scratch, std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary),
      classes_(model.output_channels()),
      has_background_class_(model.pipeline().region_labels.empty()),
      shape_(scan_shape) {
  require_good(scratch_);
  std::filesystem::remove(scratch);
}

void ProbabilityFile::add(const ProbabilityBlock& block) {
  const int64_t bytes = block.values.size() * kFloatBytes;
  const auto [stored, is_new] =
      blocks_.try_emplace(block.box.origin, block.box.shape, scratch_bytes_);
  if (is_new) scratch_bytes_ += bytes;
  scratch_.seekp(stored->second.offset);
  require_good(scratch_.write(reinterpret_cast<const char*>(block.values.data()), bytes).flush());
}

void ProbabilityFile::read_class(int64_t index, Buffer<float>& volume) {
  std::ranges::fill(volume, index == 0 && has_background_class_ ? 1.0F : 0.0F);
  std::vector<float> values;
  for (const auto& [origin, block] : blocks_) {
    const auto [depth, height, width] = block.shape;
    values.resize(voxel_count(block.shape));
    const int64_t bytes = std::ssize(values) * kFloatBytes;
    scratch_.seekg(block.offset + index * bytes);
    require_good(scratch_.read(reinterpret_cast<char*>(values.data()), bytes));
    for (int64_t row = 0; row < depth * height; ++row) {
      const int64_t line = (origin[0] + row / height) * shape_[1] + origin[1] + row % height;
      std::copy_n(&values[row * width], width, &volume[line * shape_[2] + origin[2]]);
    }
  }
}

void ProbabilityFile::write_npz(const std::filesystem::path& file) {
  write_probabilities(file, classes_, shape_,
                      [this](int64_t index, Buffer<float>& volume) { read_class(index, volume); });
}

}  // namespace tileseg
