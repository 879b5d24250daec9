#include "formats/dicom/dicom_header.h"

#include <gdcmMediaStorage.h>
#include <gdcmReader.h>
#include <gdcmSequenceOfItems.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "formats/formats.h"
#include "formats/itk_session.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// A tag's group and element.
enum class Tag : uint32_t {
  kImageType = 0x0008'0008,
  kSeriesDescription = 0x0008'103E,
  kSeriesUid = 0x0020'000E,
  kSeriesNumber = 0x0020'0011,
  kPosition = 0x0020'0032,
  kOrientation = 0x0020'0037,
  kPlanePositions = 0x0020'9113,
  kSamplesPerPixel = 0x0028'0002,
  kPhotometric = 0x0028'0004,
  kFrames = 0x0028'0008,
  kRows = 0x0028'0010,
  kColumns = 0x0028'0011,
  kPixelSpacing = 0x0028'0030,
  kBitsAllocated = 0x0028'0100,
  kPerFrameGroups = 0x5200'9230,
  kPixelData = 0x7FE0'0010,
};

gdcm::Tag gdcm_tag(Tag tag) { return {static_cast<uint32_t>(tag)}; }

std::string_view bytes_of(const gdcm::DataSet& data, Tag tag) {
  const gdcm::ByteValue* value = data.FindDataElement(gdcm_tag(tag))
                                     ? data.GetDataElement(gdcm_tag(tag)).GetByteValue()
                                     : nullptr;
  return value == nullptr ? "" : std::string_view(value->GetPointer(), value->GetLength());
}

/// Without its padding, and with a space for each character that is not printable ASCII.
std::string text_of(const gdcm::DataSet& data, Tag tag) {
  std::string text(bytes_of(data, tag));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

std::vector<double> numbers_of(const gdcm::DataSet& data, Tag tag) {
  std::string text = text_of(data, tag);
  std::ranges::replace(text, '\\', ' ');
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  return {std::istream_iterator<double>(stream), std::istream_iterator<double>()};
}

int64_t short_of(const gdcm::DataSet& data, Tag tag) {
  uint16_t value = 0;
  if (const std::string_view bytes = bytes_of(data, tag); bytes.size() == sizeof(value))
    std::memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

std::vector<gdcm::DataSet> items_of(const gdcm::DataSet& data, Tag tag) {
  std::vector<gdcm::DataSet> items;
  if (!data.FindDataElement(gdcm_tag(tag))) return items;
  const auto sequence = data.GetDataElement(gdcm_tag(tag)).GetValueAsSQ();
  for (size_t i = 1; sequence != nullptr && i <= sequence->GetNumberOfItems(); ++i) {
    items.push_back(sequence->GetItem(i).GetNestedDataSet());
  }
  return items;
}

std::vector<Vector3> frame_positions(const gdcm::DataSet& data) {
  std::vector<Vector3> positions;
  const auto add = [&](const gdcm::DataSet& holder) {
    if (const auto xyz = numbers_of(holder, Tag::kPosition); xyz.size() == 3)
      positions.push_back({xyz[0], xyz[1], xyz[2]});
  };
  for (const gdcm::DataSet& frame : items_of(data, Tag::kPerFrameGroups)) {
    std::ranges::for_each(items_of(frame, Tag::kPlanePositions), add);
  }
  if (positions.empty()) add(data);
  return positions;
}

/// GDCM fills the pixels that a short file lacks with zeros.
void require_whole_pixels(const gdcm::Reader& reader, const DicomHeader& header) {
  const gdcm::DataSet& data = reader.GetFile().GetDataSet();
  const gdcm::TransferSyntax& syntax = reader.GetFile().GetHeader().GetDataSetTransferSyntax();
  if (syntax.IsEncapsulated() || syntax.IsEncoded()) return;
  const int64_t samples = text_of(data, Tag::kPhotometric).ends_with("_422")
                              ? 2
                              : std::max<int64_t>(1, short_of(data, Tag::kSamplesPerPixel));
  const StoredImage image{.layout = {{header.frames, header.rows, header.columns}, {}, {}},
                          .channels = samples};
  const auto rest =
      fs::file_size(header.file) -
      std::min<uintmax_t>(reader.GetStreamCurrentPosition(), fs::file_size(header.file));
  require_room(static_cast<int64_t>(rest), Packing::kRaw,
               image.value_count() * short_of(data, Tag::kBitsAllocated) / 8);
}

/// For these, GDCM gives other values than pydicom, without a word.
void require_decodable(const gdcm::File& file) {
  const gdcm::TransferSyntax& syntax = file.GetHeader().GetDataSetTransferSyntax();
  const int64_t bits = short_of(file.GetDataSet(), Tag::kBitsAllocated);
  if (syntax == gdcm::TransferSyntax::RLELossless && bits > 8 &&
      short_of(file.GetDataSet(), Tag::kSamplesPerPixel) > 1)
    throw InputError("RLE with colours of more than 8 bits is not supported; save it uncompressed");
  if (syntax == gdcm::TransferSyntax::ExplicitVRBigEndian && bits > 16)
    throw InputError(
        "big-endian DICOM of more than 16 bits is not supported; save it little-endian");
}

DicomHeader header_of(const gdcm::DataSet& data, const fs::path& file) {
  const std::vector<double> frames = numbers_of(data, Tag::kFrames);
  DicomHeader header{
      .file = file,
      .series = text_of(data, Tag::kSeriesUid),
      .title = "series " + text_of(data, Tag::kSeriesNumber) + " '" +
               text_of(data, Tag::kSeriesDescription) + "'",
      .rows = short_of(data, Tag::kRows),
      .columns = short_of(data, Tag::kColumns),
      .frames = frames.empty() ? 1 : static_cast<int64_t>(std::clamp(frames[0], 1.0, 1e15)),
      .pixel_spacing = numbers_of(data, Tag::kPixelSpacing),
      .orientation = numbers_of(data, Tag::kOrientation),
      .positions = frame_positions(data)};
  if (std::ssize(header.positions) != header.frames) header.positions.clear();
  return header;
}

/// False, and not an exception, for whatever GDCM cannot parse.
bool read_up_to_pixels(gdcm::Reader& reader) try {
  return reader.ReadUpToTag(gdcm_tag(Tag::kPixelData), {gdcm_tag(Tag::kPixelData)});
} catch (...) {  // it throws strings too
  return false;
}

}  // namespace

std::optional<DicomHeader> read_dicom_header(const fs::path& file) {
  constexpr size_t kPreambleBytes = 128;
  std::string start(kPreambleBytes + 4, ' ');
  std::ifstream stream(file, std::ios::binary);
  if (!stream && has_dicom_ending(file)) throw InputError(std::generic_category().message(errno));
  stream.read(start.data(), std::ssize(start));
  const bool marked = start.ends_with("DICM") || has_dicom_ending(file);
  // Old files have no preamble, and start with a tag of group 2 or 8.
  if (!marked && ((start[0] != 2 && start[0] != 8) || start[1] != 0 || start[3] != 0))
    return std::nullopt;

  const ItkSession session;
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  const bool parsed = read_up_to_pixels(reader);
  const gdcm::DataSet& data = reader.GetFile().GetDataSet();
  if (parsed && short_of(data, Tag::kRows) > 0) {
    if (text_of(data, Tag::kImageType).find("MOSAIC") != std::string::npos)
      throw InputError("it is a mosaic, which holds its slices side by side; convert it to NIfTI");
    DicomHeader header = header_of(data, file);
    require_decodable(reader.GetFile());
    require_whole_pixels(reader, header);
    return header;
  }
  gdcm::MediaStorage kind;
  const bool known = kind.SetFromHeader(reader.GetFile().GetHeader());
  if (marked && (known ? gdcm::MediaStorage::IsImage(kind) : !parsed))
    throw InputError("its DICOM header is damaged or cut short");
  return std::nullopt;
}

}  // namespace tileseg
