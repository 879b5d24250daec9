// Checks on the samples of a NRRD, MetaImage or GIPL file. ITK takes the memory that a header asks
// for, and decodes damaged deflate data or the end of a short file into voxels without a word.
#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>

#include "formats/formats.h"
#include "input_text.h"
#include "paths.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kGiplHeaderBytes = 256;

/// The header's fields, their names without spaces. Leaves `stream` where attached data starts.
std::map<std::string, std::string> read_fields(std::istream& stream, Format format) {
  std::map<std::string, std::string> fields;
  for (std::string line; !fields.contains("ElementDataFile") && std::getline(stream, line);) {
    if (format == Format::kNrrd && trimmed(line).empty()) break;
    const size_t separator = line.find(format == Format::kNrrd ? ':' : '=');
    if (separator == std::string::npos) continue;
    std::string name = trimmed(line.substr(0, separator));
    std::erase(name, ' ');
    fields[name] = trimmed(line.substr(separator + 1));
  }
  return fields;
}

struct DataSection {
  fs::path file;  ///< Empty for a list or a pattern of several files.
  Packing packing = Packing::kRaw;
  int64_t offset = 0;
  int64_t skipped_lines = 0;
};

DataSection find_data(const fs::path& file, Format format) {
  if (format == Format::kGipl) {
    return {file, lower_case(file).ends_with(".gz") ? Packing::kDeflate : Packing::kRaw};
  }
  std::ifstream stream(file, std::ios::binary);
  std::map<std::string, std::string> fields = read_fields(stream, format);
  stream.clear();
  DataSection data{file, Packing::kRaw, stream.tellg(),
                   std::strtol(fields["lineskip"].c_str(), nullptr, 10)};
  const std::string encoding = lower_case(fields["encoding"]);
  if (encoding.starts_with("gz") || fields["CompressedData"].find_first_of("Tt1") == 0) {
    data.packing = Packing::kDeflate;
  } else if (format == Format::kNrrd ? encoding != "raw"
                                     : fields["BinaryData"].find_first_of("Ff0") == 0) {
    data.packing = Packing::kText;
  }
  const std::string name = fields[format == Format::kNrrd ? "datafile" : "ElementDataFile"];
  if (name.empty() || lower_case(name) == "local") return data;
  data.offset = 0;
  data.file = file.parent_path() / name;
  if (is_present(data.file)) return data;
  if (name.starts_with("LIST") || name.find('%') != std::string::npos) return {};
  // MetaIO falls back on a gzipped copy.
  if (const fs::path packed = data.file.string() + ".gz"; is_present(packed))
    return {packed, Packing::kDeflate};
  return data;
}

/// Whether whole zlib or gzip streams, with the right checksums, give at least `bytes`.
bool inflates_to(std::istream& stream, int64_t bytes) {
  constexpr int kZlibOrGzip = MAX_WBITS + 32;
  constexpr size_t kChunk = size_t{1} << 16U;
  z_stream state{};
  if (inflateInit2(&state, kZlibOrGzip) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&state, inflateEnd);
  std::vector<Bytef> input(kChunk);
  std::vector<Bytef> output(kChunk);
  while (true) {
    if (state.avail_in == 0) {
      state.next_in = input.data();
      state.avail_in = stream.read(reinterpret_cast<char*>(input.data()), kChunk).gcount();
    }
    state.next_out = output.data();
    state.avail_out = kChunk;
    const int status = inflate(&state, Z_NO_FLUSH);
    bytes -= static_cast<int64_t>(kChunk - state.avail_out);
    require_small_surplus(-bytes);
    if (status == Z_STREAM_END && bytes <= 0) return true;
    if (status != Z_OK && (status != Z_STREAM_END || inflateReset(&state) != Z_OK)) return false;
  }
}

}  // namespace

std::optional<fs::path> data_file_of(const fs::path& file, Format format) {
  const DataSection data = find_data(file, format);
  return data.file.empty() ? std::nullopt : std::optional(data.file);
}

void require_room_for_data(const fs::path& file, Format format, int64_t bytes) {
  const DataSection data = find_data(file, format);
  if (data.file.empty()) return;
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(data.file, error));
  if (error) throw InputError("its data file " + data.file.string() + ": " + error.message());
  require_room(size - data.offset, data.packing,
               bytes + (format == Format::kGipl ? kGiplHeaderBytes : 0));
}

void verify_compressed_data(const fs::path& file, Format format, int64_t bytes) {
  const DataSection data = find_data(file, format);
  if (data.packing != Packing::kDeflate) return;
  std::ifstream stream(data.file, std::ios::binary);
  stream.seekg(data.offset);
  for (int64_t lines = data.skipped_lines; lines > 0 && stream.good(); --lines) {
    stream.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  if (format == Format::kGipl) bytes += kGiplHeaderBytes;
  if (!inflates_to(stream, bytes)) throw InputError("its compressed data is damaged or cut short");
}

}  // namespace tileseg
