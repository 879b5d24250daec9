#include "batch/probability_file.h"

#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// NumPy's format 1.0: the mark, the length of the rest, and a Python literal padded to 64 bytes.
std::string npy_header(int64_t classes, const Shape& shape) {
  constexpr size_t kPrefixBytes = 10;
  std::string text =
      "{'descr': '<f4', 'fortran_order': False, 'shape': (" + std::to_string(classes);
  for (const int64_t size : shape) text += ", " + std::to_string(size);
  text += "), }";
  text.append(63 - (kPrefixBytes + text.size()) % 64, ' ').append("\n");
  return std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(text.size()) + '\0' + text;
}

void require_good(const std::ios& stream) {
  if (!stream) {
    throw OutputError("the scratch file for the probabilities, beside the results, failed: " +
                      std::generic_category().message(errno));
  }
}

}  // namespace

/// Feeds libzip the .npy file, one class at a time.
class ProbabilityFile::ArraySource {
 public:
  explicit ArraySource(ProbabilityFile& file)
      : file_(file),
        header_(npy_header(file.classes_, file.shape_)),
        volume_(voxel_count(file.shape_)) {}

  static zip_int64_t serve(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& source = *static_cast<ArraySource*>(self);
    switch (command) {
      case ZIP_SOURCE_OPEN:
        source.pending_ = source.header_;
        source.next_class_ = 0;
        return 0;
      case ZIP_SOURCE_READ:
        return source.read(static_cast<char*>(data), size);
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->size =
            source.header_.size() + source.file_.classes_ * source.volume_.size() * kFloatBytes;
        status->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{ZIP_ER_READ, EIO, nullptr};
        return zip_error_to_data(&error, data, size);
      }
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      default:
        return 0;
    }
  }

 private:
  zip_int64_t read(char* target, size_t size) noexcept try {
    if (pending_.empty() && next_class_ < file_.classes_) {
      file_.read_class(next_class_++, volume_);
      pending_ = {reinterpret_cast<const char*>(volume_.data()), volume_.size() * sizeof(float)};
    }
    const size_t count = pending_.copy(target, size);
    pending_.remove_prefix(count);
    return static_cast<zip_int64_t>(count);
  } catch (const std::exception&) {
    return -1;  // no exception may pass through libzip
  }

  ProbabilityFile& file_;
  std::string header_;
  Buffer<float> volume_;
  std::string_view pending_;
  int64_t next_class_ = 0;
};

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
  // 1980-01-01, the format's earliest date, so that equal results are equal files.
  constexpr zip_uint16_t kFixedDate = 1U << 5U | 1U;
  ArraySource array(*this);
  zip_t* archive = zip_open(file.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) throw OutputError(std::generic_category().message(errno));
  zip_source_t* source = zip_source_function(archive, ArraySource::serve, &array);
  const bool added =
      source != nullptr && zip_file_add(archive, "probabilities.npy", source, 0) == 0;
  if (!added) zip_source_free(source);
  if (!added || zip_set_file_compression(archive, 0, ZIP_CM_DEFLATE, 1) != 0 ||
      zip_file_set_dostime(archive, 0, 0, kFixedDate, 0) != 0 || zip_close(archive) != 0) {
    const std::string reason = zip_strerror(archive);
    zip_discard(archive);
    throw OutputError(reason);
  }
}

}  // namespace tileseg
