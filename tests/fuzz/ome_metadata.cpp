#include "formats/tiff/ome_xml.h"
#include "formats/zarr/ome_zarr.h"
#include "fuzz/targets.h"
#include "support/files.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

bool check_xml(const std::string& text) {
  constexpr int64_t kPages = 6;
  const std::optional<OmePages> ome = parse_ome_xml(text, 1, kPages);
  if (!ome) return false;
  require_that(ome->channel_pages * ome->planes == kPages, "an image has all of its file's pages");
  return true;
}

void check_store(const fs::path& store) {
  constexpr int64_t kMostBytes = 1 << 20;
  const StoredImage header = read_zarr(store, {Extent::kHeader});
  if (header.value_count() > kMostBytes || open_zarr(store).buffer_bytes > 16 * kMostBytes) return;
  require_that(read_zarr(store, {}).voxels.size() == header.value_count(),
               "an image has the values that its metadata announces");
}

}  // namespace

bool fuzz_ome_metadata(std::string_view bytes) {
  if (bytes.starts_with('<')) return check_xml(std::string(bytes));
  const auto next_part = [&] {
    const std::string part(bytes.substr(0, bytes.find('\0')));
    bytes.remove_prefix(std::min(bytes.size(), part.size() + 1));
    return part;
  };
  const std::string group = next_part();
  const std::string array = next_part();
  const bool is_version_2 = array.find("node_type") == std::string::npos;
  const TemporaryFolder folder;
  const fs::path store = folder / "image.zarr";
  write_file(store / (is_version_2 ? ".zattrs" : "zarr.json"), group);
  write_file(store / (is_version_2 ? "0/.zarray" : "0/zarr.json"), array);
  write_file(store / (is_version_2 ? "0/0.0" : "0/c/0/0"), std::string(bytes));
  return is_accepted<InputError>([&] { check_store(store); });
}

}  // namespace tileseg
