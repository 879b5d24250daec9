// The one place that decides whether a file may be written, for every command and binding.
#pragma once

#include <set>

#include "files/result_record.h"

namespace tileseg {

/// The file by which nnU-Net's predictor and tileseg mark a folder of their results.
inline constexpr const char* kArgumentsFile = "predict_from_raw_data_args.json";

/// An objection is a message that names the file and the way out. It is empty if there is none.
class OutputGuard {
 public:
  /// With `overwrite`, files may be replaced although they were edited or have no record.
  explicit OutputGuard(bool overwrite = false) : overwrite_(overwrite) {}

  /// The file or folder is never written, by whichever link it is reached. `role` completes the
  /// sentence "It is ...".
  void protect(const std::filesystem::path& path, const char* role = "an input");
  /// The caller named this very file as an output, which counts as `overwrite` for it alone. That
  /// does not hold for a store that is not ours, since one may hold much more than an image.
  void allow(const std::filesystem::path& file);

  /// Only whether the file or folder is protected.
  std::string objection_to_place(const std::filesystem::path& file) const;
  /// Only whether the file or folder lies within a protected store.
  std::string objection_to_store_around(const std::filesystem::path& file) const;
  /// What rules a file's path out before any look at whose file lies there.
  std::string objection_to_path(const std::filesystem::path& file) const;
  /// The objection to the path, or else why the file in the way must stay.
  std::string objection(const std::filesystem::path& file, Standing standing) const;
  /// The objection to replacing a file that describes its folder, such as dataset.json.
  std::string objection_to_description(const std::filesystem::path& file, Standing standing) const;

 private:
  std::string objection_to_replacing(const std::filesystem::path& file, Standing standing) const;

  bool overwrite_;
  std::map<std::string, const char*> roles_;  ///< The keys are real paths.
  std::set<std::string> allowed_;
};

/// Throws `Failure` with the objection, if there is one.
template <class Failure>
void refuse(const std::string& objection) {
  if (!objection.empty()) throw Failure(objection);
}

}  // namespace tileseg
