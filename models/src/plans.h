// plans.json: everything but the network's architecture.
#pragma once

#include "json_field.h"
#include "tileseg/model_folder.h"

namespace tileseg {

/// One configuration of the plans, with what it inherits. Throws ModelError throughout.
class Configuration {
 public:
  Configuration(const Field& plans, const std::string& name);

  Field operator[](const std::string& key) const { return owner_of(key)[key]; }
  std::optional<Field> find(const std::string& key) const { return owner_of(key).find(key); }

  /// 2 or 3.
  size_t dimensions() const;
  /// From one number for each dimension, or one for all; a 2D model's first axis is 1.
  Shape shape_from(const Field& field) const;
  Shape patch() const { return shape_from((*this)["patch_size"]); }

  /// Without the parts that come from dataset.json and the checkpoint: labels and mirror axes.
  Pipeline pipeline(size_t channels) const;

 private:
  const Field& owner_of(const std::string& key) const;
  std::vector<Field> per_channel(const std::string& key, size_t channels) const;
  Normalization normalization(size_t channel, const Field& scheme, const Field& use_mask) const;
  /// `role` is "data", "seg" or "probabilities".
  Resampling resampling(const std::string& role) const;

  Field plans_;
  std::vector<Field> lineage_;  ///< The configuration, its parent, and so on.
};

ImageReader parse_image_reader(const Field& plans);

}  // namespace tileseg
