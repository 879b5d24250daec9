// ITK decodes the damaged deflate data of a NRRD or MetaImage file into voxels without a word.
#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>

#include "formats/formats.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t\r");
  return first == std::string::npos
             ? ""
             : text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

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
    if (status == Z_STREAM_END && bytes <= 0) return true;
    if (status != Z_OK && (status != Z_STREAM_END || inflateReset(&state) != Z_OK)) return false;
  }
}

}  // namespace

void verify_compressed_data(const std::filesystem::path& file, Format format, int64_t bytes) {
  std::ifstream stream(file, std::ios::binary);
  std::map<std::string, std::string> fields = read_fields(stream, format);
  const bool nrrd = format == Format::kNrrd;
  if (nrrd ? !fields["encoding"].starts_with("gz")
           : fields["CompressedData"].find_first_of("Tt1") != 0) {
    return;
  }
  const std::string data_file = fields[nrrd ? "datafile" : "ElementDataFile"];
  if (!data_file.empty() && data_file != "LOCAL" && data_file != "Local" && data_file != "local") {
    stream = std::ifstream(file.parent_path() / data_file, std::ios::binary);
    if (!stream) return;  // ITK reports a missing file, and reads a list or pattern of several
  }
  for (auto lines = std::strtol(fields["lineskip"].c_str(), nullptr, 10); lines > 0 && stream;
       --lines) {
    stream.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  if (!inflates_to(stream, bytes)) throw InputError("its compressed data is damaged or cut short");
}

}  // namespace tileseg
