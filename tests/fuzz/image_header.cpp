#include <algorithm>

#include "formats/formats.h"
#include "fuzz/targets.h"
#include "support/files.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

void check_nifti(const fs::path& file) {
  constexpr int64_t kMostValuesRead = 1 << 18;
  const StoredImage header = read_nifti(file, Extent::kHeader);
  require_that(header.channels > 0 && std::ranges::min(header.layout.shape) > 0,
               "an image is not empty");
  const int64_t values = header.channels * voxel_count(header.layout.shape);
  if (values > kMostValuesRead) return;
  const StoredImage whole = read_nifti(file, Extent::kWhole);
  require_that(whole.layout.shape == header.layout.shape && whole.voxels.size() == values,
               "an image has the values that its header announces");
}

void check_tiff_description(const std::string& text, int64_t samples) {
  const auto fits = [&](int64_t pages) {
    return is_accepted<InputError>([&] { require_plain_tiff_stack(text, samples, pages); });
  };
  if (fits(1) && fits(2)) require_that(fits(3), "a description fits one count of pages, or all");
}

}  // namespace

bool fuzz_image_header(std::string_view bytes) {
  for (const int64_t samples : {1, 3}) check_tiff_description(std::string(bytes), samples);

  static const TemporaryFolder folder;
  const fs::path file = folder / "image.nii";
  fs::remove(file);
  write_file(file, std::string(bytes));
  return is_accepted<InputError>([&] { check_nifti(file); });
}

}  // namespace tileseg
