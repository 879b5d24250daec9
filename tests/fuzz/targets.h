// What libFuzzer and the seeded property tests both run. Each function returns whether the input
// was accepted, and throws if a parser breaks a promise, such as by throwing another kind of error.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace tileseg {

/// `bytes` is a pickle, read alone and as a checkpoint's.
bool fuzz_checkpoint(std::string_view bytes);

/// `bytes` is a plans.json, a zero byte and a dataset.json.
bool fuzz_plans(std::string_view bytes);

/// Passes `bytes` to those of the next four that its content suits, or to the DICOM parsers if it
/// starts with "DICM". Text is also tried as a series' selector, and JSON as DICOM metadata.
bool fuzz_input_file(std::string_view bytes);

bool fuzz_nifti(std::string_view bytes);
void fuzz_tiff_description(std::string_view bytes);
/// `bytes` is the array in a .npz file of probabilities.
bool fuzz_npy(std::string_view bytes);
/// The files scans/a.nii and scans/b.nrrd exist.
bool fuzz_manifest(std::string_view bytes);

/// `bytes` is OME-XML. Or it is the JSON of an OME-Zarr group, that of its array and the first
/// chunk, with a zero byte between them.
bool fuzz_ome_metadata(std::string_view bytes);

/// `bytes` is a task file, which may refer to the built-in tasks.
bool fuzz_task_file(std::string_view bytes);

/// `bytes` is the file of the LibTorch backend.
bool fuzz_torch_stamp(std::string_view bytes);

inline void require_that(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("broken: ") + promise);
}

/// Whether `call` runs without throwing a `Refusal`.
template <class Refusal, class Call>
bool is_accepted(Call call) {
  try {
    call();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

}  // namespace tileseg
