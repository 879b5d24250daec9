// A checkpoint that nnU-Net saved with torch.save: a zip of one pickle and the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tileseg/volume.h"

struct zip;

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
  explicit Checkpoint(std::filesystem::path file);

  const std::string& trainer() const { return trainer_; }
  const std::string& configuration() const { return configuration_; }
  /// Axes of the patch, so 0 and 1 for a 2D model.
  const std::vector<int>& mirror_axes() const { return mirror_axes_; }
  /// The network's weights, without the prefixes of DistributedDataParallel and torch.compile.
  const std::map<std::string, TensorReference>& weights() const { return weights_; }

  /// Contiguous and in fp32.
  Buffer<float> read(const std::string& name) const;

  [[noreturn]] void fail(const std::string& problem) const;

 private:
  void open_archive();
  int64_t entry_size(const std::string& name) const;
  void read_entry(const std::string& name, void* target, int64_t size) const;
  std::string read_text(const std::string& name) const;
  void interpret(std::string pickle_bytes);

  std::filesystem::path file_;
  std::shared_ptr<zip> archive_;
  std::string prefix_;  ///< The folder that all entries are in.
  std::string trainer_;
  std::string configuration_;
  std::vector<int> mirror_axes_;
  std::map<std::string, TensorReference> weights_;
};

}  // namespace tileseg
