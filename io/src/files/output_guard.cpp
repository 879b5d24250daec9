#include "files/output_guard.h"

#include <climits>

#include "files/paths.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr const char* kChooseAnother = "; choose another output";

bool is_fold(const fs::path& folder) { return folder.filename().string().starts_with("fold_"); }

bool is_model_folder(const fs::path& folder) {
  if (!is_file(folder / "plans.json")) return false;
  // Folds are looked up by name, since a folder of results may hold many thousands of files.
  return std::ranges::any_of(std::array{"0", "1", "2", "3", "4", "all"}, [&](const char* fold) {
    return is_folder(folder / (std::string("fold_") + fold));
  });
}

/// Whether it lies where nnU-Net's training writes: in a model's folder, in one of its folds, or
/// among a fold's validation masks.
bool lies_in_a_model(const fs::path& file) {
  fs::path folder = real_path(file).parent_path().parent_path();
  if (folder.filename() == "validation" && is_fold(folder.parent_path()))
    folder = folder.parent_path();
  return is_model_folder(is_fold(folder) ? folder.parent_path() : folder);
}

/// The owner's bit is asked, and not the system, so that the answer holds for root too.
bool is_write_protected(const fs::path& file) {
  std::error_code absent;
  return (fs::status(file, absent).permissions() & fs::perms::owner_write) == fs::perms::none;
}

}  // namespace

void OutputGuard::protect(const fs::path& path, const char* role) {
  if (path.empty()) return;
  roles_.try_emplace(real_path(path), role);
  for (fs::path store = real_path(path).parent_path().parent_path();
       is_store(path) && is_store(store) && store.has_relative_path(); store = store.parent_path())
    roles_.try_emplace(store / "", role);
  // A path may lead through a zip.
  fs::path existing = path;
  while (existing.has_relative_path() && !is_present(existing)) existing = existing.parent_path();
  if (existing != path && is_file(existing)) roles_.try_emplace(real_path(existing), role);
}

void OutputGuard::allow(const fs::path& file) { allowed_.insert(real_path(file)); }

std::string OutputGuard::objection_to_place(const fs::path& file) const {
  if (const auto role = roles_.find(real_path(file)); role != roles_.end())
    return file.string() + " is " + role->second + " and would be overwritten" + kChooseAnother;
  if (is_store(file)) {
    const std::string store = real_path(file);
    if (const auto within = roles_.lower_bound(store);
        within != roles_.end() && within->first.starts_with(store))
      return file.string() + " holds " + within->first + ", which is " + within->second +
             kChooseAnother;
  }
  return objection_to_store_around(file);
}

std::string OutputGuard::objection_to_store_around(const fs::path& file) const {
  for (fs::path place = real_path(file).parent_path(); place.has_relative_path();
       place = place.parent_path()) {
    if (const auto role = roles_.find(place / ""); role != roles_.end() && is_store(place))
      return file.string() + " lies in " + place.string() + ", which is " + role->second +
             kChooseAnother;
  }
  return {};
}

std::string OutputGuard::objection_to_path(const fs::path& file) const {
  if (std::string objection = objection_to_place(file); !objection.empty()) return objection;
  const fs::path name = file.filename();
  if (name == "dataset.json" || name == "plans.json" || name == kArgumentsFile) {
    return file.string() + ": this name is kept for the file that describes a model or its " +
           "results; choose another output, or another name for the case";
  }
  if (name.native().size() > NAME_MAX)
    return file.string() + ": this name is too long for a file; shorten the case's";
  if (is_folder(file)) return file.string() + " is a folder, so the result cannot be written there";
  if (is_present(file) && !is_file(file))
    return file.string() + " is no ordinary file, so the result cannot be written there";
  return {};
}

std::string OutputGuard::objection_to_replacing(const fs::path& file, Standing standing) const {
  if (standing == Standing::kAbsent) return {};
  const std::string name = file.string();
  if (is_write_protected(file))
    return name + " is write-protected, so it is not replaced" + kChooseAnother;
  if (standing == Standing::kOurs) return {};
  if (standing == Standing::kUnknown && lies_in_a_model(file))
    return name + " is part of a model, so it is not replaced" + kChooseAnother;
  const bool is_foreign_store = is_store(file) && standing != Standing::kOfAnotherScan;
  if (std::error_code unreadable; is_foreign_store && !has_zarr_metadata(file)) {
    if (fs::is_empty(file, unreadable)) return {};
    return name + " is a folder and no Zarr store, so it is not replaced" + kChooseAnother;
  }
  if (overwrite_ || (allowed_.contains(real_path(file)) && !is_foreign_store)) return {};
  const char* why = " is there already, and no record says that tileseg wrote it";
  if (standing == Standing::kEdited) why = " has been edited since tileseg wrote it";
  if (standing == Standing::kOfAnotherScan) why = " is the result of another scan of this name";
  return name + why + kChooseAnother + ", or replace it with `overwrite`";
}

std::string OutputGuard::objection(const fs::path& file, Standing standing) const {
  const std::string to_path = objection_to_path(file);
  return to_path.empty() ? objection_to_replacing(file, standing) : to_path;
}

std::string OutputGuard::objection_to_description(const fs::path& file, Standing standing) const {
  if (standing == Standing::kAbsent) return {};
  if (std::string objection = objection_to_place(file); !objection.empty()) return objection;
  // A dataset's own folder has such a file too, which no option should cost its owner.
  const bool describes_results =
      standing != Standing::kUnknown || is_file(file.parent_path() / kArgumentsFile);
  if (!describes_results || (file.filename() != kArgumentsFile && lies_in_a_model(file)))
    return file.string() +
           " is no prediction's, and would be replaced; choose another output folder";
  return objection_to_replacing(file, standing);
}

}  // namespace tileseg
