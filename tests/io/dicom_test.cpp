#include <gdcmImageChangeTransferSyntax.h>
#include <gdcmImageReader.h>
#include <gdcmImageWriter.h>

#include "cases.h"
#include "io/made_images.h"
#include "scan_geometry.h"
#include "support/library_leaks.h"

namespace tileseg {
namespace {

using testing::AllOf;
using testing::IsEmpty;

constexpr int kRows = 32;
constexpr int kColumns = 40;
constexpr int kPixels = kRows * kColumns;

/// One data element with an explicit value representation.
std::string element(uint16_t group, uint16_t number, const std::string& kind, std::string value) {
  if (value.size() % 2 != 0) value += kind == "UI" ? '\0' : ' ';
  const std::string length =
      kind == "OW" || kind == "SQ"
          ? bytes_of<uint16_t>({0}) + bytes_of<uint32_t>({static_cast<uint32_t>(value.size())})
          : bytes_of<uint16_t>({static_cast<uint16_t>(value.size())});
  return bytes_of<uint16_t>({group, number}) + kind + length + value;
}

std::string item(const std::string& elements) {
  return bytes_of<uint16_t>({0xFFFE, 0xE000}) +
         bytes_of<uint32_t>({static_cast<uint32_t>(elements.size())}) + elements;
}

std::string preamble(const std::string& sop_class) {
  const std::string meta = element(2, 2, "UI", sop_class) + element(2, 3, "UI", "1.2.3.4") +
                           element(2, 0x10, "UI", "1.2.840.10008.1.2.1");
  return std::string(128, '\0') + "DICM" +
         element(2, 0, "UL", bytes_of<uint32_t>({static_cast<uint32_t>(meta.size())})) + meta;
}

/// A coronal CT image. Pixel i of the frame at y stores 10 y + i.
struct Slices {
  std::vector<int> y;
  int series = 1;
  double x = -20;
  std::string orientation = R"(1\0\0\0\0\-1)";
  std::string slope = "2";

  std::string bytes() const {
    const bool enhanced = y.size() > 1;
    const std::string sop_class =
        enhanced ? "1.2.840.10008.5.1.4.1.1.2.1" : "1.2.840.10008.5.1.4.1.1.2";
    const auto position = [&](int at) {
      return element(0x20, 0x32, "DS", std::to_string(x) + "\\" + std::to_string(at) + "\\7");
    };
    const auto number = [](uint16_t tag, uint16_t value) {
      return element(0x28, tag, "US", bytes_of<uint16_t>({value}));
    };
    const std::string axes = element(0x20, 0x37, "DS", orientation);
    const std::string spacing = element(0x28, 0x30, "DS", R"(0.5\0.75)");
    const std::string rescale =
        element(0x28, 0x1052, "DS", "-1024") + element(0x28, 0x1053, "DS", slope);
    std::vector<uint16_t> pixels;
    std::string frames;
    for (const int at : y) {
      for (int i = 0; i < kPixels; ++i) pixels.push_back(10 * at + i);
      frames += item(element(0x20, 0x9113, "SQ", item(position(at))));
    }
    const std::string shared = element(0x20, 0x9116, "SQ", item(axes)) +
                               element(0x28, 0x9110, "SQ", item(spacing)) +
                               element(0x28, 0x9145, "SQ", item(rescale));
    return preamble(sop_class) + element(8, 0x16, "UI", sop_class) +
           element(8, 0x18, "UI", "1.2.3.4") + element(8, 0x60, "CS", "CT") +
           element(8, 0x103E, "LO", series == 1 ? "native" : "venous") +
           element(0x20, 0xE, "UI", "1.2.3." + std::to_string(series)) +
           element(0x20, 0x11, "IS", std::to_string(series)) +
           (enhanced ? "" : position(y[0]) + axes) + number(2, 1) +
           element(0x28, 4, "CS", "MONOCHROME2") +
           (enhanced ? element(0x28, 8, "IS", std::to_string(y.size())) : "") +
           number(0x10, kRows) + number(0x11, kColumns) + (enhanced ? "" : spacing) +
           number(0x100, 16) + number(0x101, 16) + number(0x102, 15) + number(0x103, 0) +
           (enhanced ? element(0x5200, 0x9229, "SQ", item(shared)) +
                           element(0x5200, 0x9230, "SQ", frames)
                     : rescale) +
           element(0x7FE0, 0x10, "OW", bytes_of(pixels));
  }
};

void transcode(const fs::path& file, gdcm::TransferSyntax::TSType syntax) {
  gdcm::ImageReader reader;
  reader.SetFileName(file.c_str());
  ASSERT_TRUE(reader.Read());
  gdcm::ImageChangeTransferSyntax change;
  change.SetTransferSyntax(syntax);
  change.SetInput(reader.GetImage());
  ASSERT_TRUE(change.Change());
  gdcm::ImageWriter writer;
  writer.SetFileName(file.c_str());
  writer.SetFile(reader.GetFile());
  writer.SetImage(change.GetOutput());
  ASSERT_TRUE(writer.Write());
}

class Dicom : public testing::Test {
 protected:
  /// Five slices, 3 mm apart, whose names are not in their order and have no ending.
  Dicom() {
    for (const int y : {3, 6, 9, 12, 15}) put(y, {{y}});
  }

  fs::path file_at(int y) const { return series_ / ("IM" + std::to_string(y)); }
  void put(int y, const Slices& slices) const { write_file(file_at(y), slices.bytes()); }

  static void expect_the_volume(const Scan& scan) {
    ASSERT_EQ(scan.image.shape, (Shape{5, kRows, kColumns}));
    std::vector<float> expected;
    expected.reserve(size_t{5} * kPixels);
    for (int i = 0; i < 5 * kPixels; ++i) {
      const int stored = 30 * (1 + i / kPixels) + i % kPixels;
      expected.push_back(static_cast<float>(2 * stored - 1024));
    }
    EXPECT_EQ(largest_difference(scan.image.voxels, expected), 0);
    EXPECT_EQ(scan.image.spacing, (Spacing{3, 0.5, 0.75}));
    EXPECT_EQ(scan.geometry->frame.origin, (Vector3{-20, 3, 7}));
    EXPECT_THAT(scan.geometry->frame.directions,
                ElementsAre(Vector3{1, 0, 0}, Vector3{0, 0, -1}, Vector3{0, 1, 0}));
    EXPECT_THAT(scan.warnings, IsEmpty());
  }

  TemporaryFolder folder_;
  fs::path series_ = folder_ / "in/ct";
};

TEST_F(Dicom, StacksSlicesByPositionAndPassesOverClutter) {
  write_file(series_ / "notes.txt", "seen");
  write_file(series_ / "report.dcm",
             preamble("1.2.840.10008.5.1.4.1.1.88.11") + element(8, 0x60, "CS", "SR"));
  write_file(series_ / "._IM3", Slices{{3}}.bytes());
  expect_the_volume(read_one(series_));
}

TEST_F(Dicom, AResultLiesWhereTheSeriesDoes) {
  const Scan scan = read_one(series_);
  write_labels(folder_ / "mask.nii.gz", counting_labels(scan.image.shape, 7), *scan.geometry);
  const Frame frame = read_image(folder_ / "mask.nii.gz").layout.frame;
  EXPECT_EQ(frame.origin, scan.geometry->frame.origin);
  EXPECT_EQ(frame.directions, scan.geometry->frame.directions);
  EXPECT_EQ(frame.spacing, (Vector3{0.75, 0.5, 3}));
}

TEST_F(Dicom, ReadsEveryLosslessTransferSyntaxAndRefusesItCutShort) {
  using Syntax = gdcm::TransferSyntax;
  for (const auto syntax :
       {Syntax::ImplicitVRLittleEndian, Syntax::ExplicitVRLittleEndian, Syntax::ExplicitVRBigEndian,
        Syntax::DeflatedExplicitVRLittleEndian, Syntax::RLELossless,
        Syntax::JPEGLosslessProcess14_1, Syntax::JPEGLSLossless, Syntax::JPEG2000Lossless}) {
    SCOPED_TRACE(Syntax::GetTSString(syntax));
    put(15, {{15}});
    transcode(file_at(15), syntax);
    expect_the_volume(read_one(series_));
    const std::string whole = read_file(file_at(15));
    for (size_t size = 132; size + 10 < whole.size(); size += 13) {
      write_file(file_at(15), whole.substr(0, size));
      const LibraryMayLeak on_a_short_file;
      EXPECT_THAT(refusal_of(series_), HasSubstr("IM15")) << size;
    }
  }
}

TEST_F(Dicom, RefusesPixelsThatGdcmDecodesWrongly) {
  const auto field = [](uint16_t tag, uint16_t value, bool big_endian) {
    return bytes_of<uint16_t>({0x28, tag}, big_endian) + "US" +
           bytes_of<uint16_t>({2, value}, big_endian);
  };
  transcode(file_at(3), gdcm::TransferSyntax::RLELossless);
  write_file(file_at(3), replaced(read_file(file_at(3)), field(2, 1, false), field(2, 3, false)));
  EXPECT_THAT(refusal_of(file_at(3)), HasSubstr("RLE with colours"));
  transcode(file_at(6), gdcm::TransferSyntax::ExplicitVRBigEndian);
  write_file(file_at(6),
             replaced(read_file(file_at(6)), field(0x100, 16, true), field(0x100, 32, true)));
  EXPECT_THAT(refusal_of(file_at(6)), HasSubstr("big-endian"));
}

TEST_F(Dicom, ReadsAFileWithoutAPreamble) {
  const std::string bytes = read_file(file_at(3));
  write_file(file_at(3), bytes.substr(preamble("1.2.840.10008.5.1.4.1.1.2").size()));
  expect_the_volume(read_one(series_));
}

TEST_F(Dicom, ScalesEachSliceByItsOwnSlope) {
  put(6, {.y = {6}, .slope = "0.25"});
  EXPECT_EQ(read_one(series_).image.voxels[kPixels + 1], 61 * 0.25 - 1024);
}

TEST_F(Dicom, SortsAndChecksTheFramesOfOneFile) {
  write_file(folder_ / "all.dcm", Slices{{15, 12, 9, 6, 3}}.bytes());
  expect_the_volume(read_one(folder_ / "all.dcm"));
  write_file(folder_ / "all.dcm", Slices{{3, 3, 6, 6}}.bytes());
  EXPECT_THAT(refusal_of(folder_ / "all.dcm"), HasSubstr("frame 2"));
  EXPECT_EQ(read_one(file_at(3)).image.shape, (Shape{1, kRows, kColumns}));
}

TEST_F(Dicom, NamesSeveralSeries) {
  put(99, {.y = {3}, .series = 2});
  EXPECT_THAT(refusal_of(series_),
              AllOf(HasSubstr(series_.string()), HasSubstr("2 DICOM series"),
                    HasSubstr("'native' (5 files"), HasSubstr("'venous' (1 file")));
}

TEST_F(Dicom, NamesMissingAndDuplicateSlices) {
  fs::remove(file_at(9));
  EXPECT_THAT(refusal_of(series_), AllOf(HasSubstr("missing"), HasSubstr("IM6 and IM12 are 6 mm")));
  put(9, {{6}});
  EXPECT_THAT(refusal_of(series_), AllOf(HasSubstr("duplicate"), HasSubstr("IM6 and IM9")));
}

TEST_F(Dicom, NamesASliceThatIsOutOfLine) {
  put(9, {.y = {9}, .orientation = R"(1\0\0\0\1\0)"});
  EXPECT_THAT(refusal_of(series_), AllOf(HasSubstr("IM9"), HasSubstr("orientation")));
  put(9, {.y = {9}, .x = -10});
  EXPECT_THAT(refusal_of(series_), HasSubstr("IM9 lies 10 mm off"));
}

TEST_F(Dicom, NamesGantryTilt) {
  for (const int y : {3, 6, 9, 12, 15}) put(y, {.y = {y}, .x = 0.75 * y});
  const Scan scan = read_one(series_);
  EXPECT_THAT(scan.warnings, ElementsAre(HasSubstr("gantry tilt of 36.8")));
  EXPECT_DOUBLE_EQ(scan.image.spacing[0], 3.75);  // as in SimpleITK: along the line of positions
}

TEST_F(Dicom, AFolderIsACaseAndSoIsEachSubFolder) {
  const ModelFolder model = load_model_folder(fixture("nearest") / "model");
  const auto outputs = [&](const fs::path& input) {
    std::vector<std::string> names;
    for (const Case& each : find_cases(model, {.input = input, .output = folder_ / "out"}))
      names.push_back(each.output.filename().string() + each.problem);
    return names;
  };
  EXPECT_THAT(outputs(series_ / ""), ElementsAre("ct.nii.gz"));
  EXPECT_THAT(outputs(file_at(3)), ElementsAre("IM3.nii.gz"));
  folder_.copy(series_, "in/patient 2/study/series");
  write_counting(folder_ / "in/other.nii.gz", {2, 3, 4});
  write_counting(folder_ / "in/results/ct.nii.gz", {2, 3, 4});
  EXPECT_THAT(outputs(folder_ / "in"),
              ElementsAre("ct.nii.gz", "other.nii.gz", "patient 2.nii.gz"));
  expect_the_volume(read_one(folder_ / "in/patient 2"));
  write_file(folder_ / "cases.csv", "case,image\nct,in/ct\nsecond,in/patient 2\n");
  EXPECT_THAT(outputs(folder_ / "cases.csv"), ElementsAre("ct.nii.gz", "second.nii.gz"));
}

}  // namespace
}  // namespace tileseg
