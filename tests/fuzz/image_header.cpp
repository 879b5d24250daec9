#include "fuzz/image_header.h"

#include <algorithm>

#include "formats/data_file.h"
#include "formats/packed_bitmap.h"
#include "fuzz/targets.h"
#include "support/files.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

void check_bitmap(const fs::path& file) {
  const auto image = read_packed_bitmap(file, Extent::kWhole);
  if (!image) throw InputError("it is left to ITK");
  require_that(image->voxels.size() == image->value_count(), "a picture has all its values");
  require_that(std::ranges::max(image->voxels) <= 255, "a picture's values are bytes");
}

void check_data(const fs::path& file, Format format) {
  constexpr int64_t kBytes = 24;
  const DataSection data = find_data(file, format);
  require_that(!data.files.empty() && data.offset >= 0, "the data has a place");
  // Nothing outside the test's own folder is opened.
  if (std::ranges::any_of(data.files, [&](const fs::path& part) {
        return part.parent_path() != file.parent_path();
      })) {
    return;
  }
  require_room_for_data(data, kBytes);
  require_that(read_data(data, kBytes).size() == kBytes, "the data is whole");
}

}  // namespace

bool fuzz_image_header(std::string_view bytes) {
  static const TemporaryFolder folder;
  if (!fs::exists(folder / "s1")) {
    for (const char* slice : {"s1", "s2", "s3"}) write_file(folder / slice, "1 2 3 4 5 6");
  }
  const fs::path file = folder / "image";
  fs::remove(file);
  write_file(file, std::string(bytes));
  return is_accepted<InputError>([&] {
    if (bytes.starts_with("BM")) {
      check_bitmap(file);
    } else {
      check_data(file, bytes.starts_with("NRRD") ? Format::kNrrd : Format::kMetaImage);
    }
  });
}

}  // namespace tileseg
