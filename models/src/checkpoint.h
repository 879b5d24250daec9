// A checkpoint that nnU-Net saved with torch.save: a zip of one pickle and the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tileseg/volume.h"
#include "zip_archive.h"

namespace tileseg {

/// Where a tensor's values are; equal references are aliases of one tensor.
struct TensorReference {
  std::string storage;
  std::string storage_type;  ///< Such as "torch.FloatStorage".
  int64_t offset = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  bool operator==(const TensorReference&) const = default;
};

/// Reads the pickle when opened, and a tensor's values only when asked. Throws ModelError.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& file) : Checkpoint(open_file(file), file) {}
  /// `name` stands for the file in messages.
  Checkpoint(OpenFile file, const std::filesystem::path& name);

  /// Refuses a checkpoint that would unpack to this many bytes, if that is past the limit.
  static void require_size(const std::filesystem::path& name, int64_t bytes);

  const std::string& trainer() const { return trainer_; }
  const std::string& configuration() const { return configuration_; }
  /// Axes of the patch, so 0 and 1 for a 2D model.
  const std::vector<int>& mirror_axes() const { return mirror_axes_; }
  /// The network's weights, without the prefixes of DistributedDataParallel and torch.compile.
  const std::map<std::string, TensorReference>& weights() const { return weights_; }

  /// Contiguous and in fp32.
  Buffer<float> read(const std::string& name) const;

  [[noreturn]] void fail(const std::string& problem) const { archive_.fail(problem); }

 private:
  std::string read_text(const std::string& name) const;
  void interpret(std::string pickle_bytes);

  ZipArchive archive_;
  std::string prefix_;  ///< The folder that all entries are in.
  std::string trainer_;
  std::string configuration_;
  std::vector<int> mirror_axes_;
  std::map<std::string, TensorReference> weights_;
};

}  // namespace tileseg
