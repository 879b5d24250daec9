#include <algorithm>

#include "formats/dicom/dicom_encoding.h"
#include "formats/tiff/tiff_description.h"
#include "fuzz/mutation.h"
#include "fuzz/targets.h"
#include "io/made_dicom.h"
#include "support/files.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

TEST(Properties, ADamagedNiftiHeaderIsReadOrRefused) {
  const std::string sound = read_file(fixture("nibabel") / "in/scan_0000.nii");
  expect_both_outcomes(2000,
                       [&](std::mt19937& dice) { return fuzz_nifti(mutated(sound, 352, dice)); });
}

TEST(Properties, ADamagedNpyHeaderIsReadOrRefused) {
  for (const auto& [type, bytes] : {std::pair{"2", 48}, {"4", 96}, {"8", 192}}) {
    std::string header =
        std::string("{'descr': '<f") + type + "', 'fortran_order': False, 'shape': (2, 1, 3, 4), }";
    header.resize(118, ' ');
    const std::string sound =
        std::string("\x93NUMPY\1\0\x76\0", 10) + header + std::string(bytes, '\x3c');
    ASSERT_TRUE(fuzz_npy(sound));
    expect_both_outcomes(200,
                         [&](std::mt19937& dice) { return fuzz_npy(mutated(sound, 128, dice)); });
  }
}

TEST(Properties, ADamagedManifestGivesCasesOrIsRefused) {
  for (const char* sound : {"case,image\nx,scans/a.nii\n\"y, z\",scans/b.nrrd\n",
                            "Study;;\r\nid;T2;T1\r\n7;scans\\a.nii;scans\\b.nrrd\r\n"}) {
    ASSERT_TRUE(fuzz_manifest(sound));
    expect_both_outcomes(300, [&](std::mt19937& dice) {
      return fuzz_manifest(mutated(sound, std::string::npos, dice));
    });
  }
}

TEST(Properties, DamagedDicomElementsAndNumbersAreReadOrRefused) {
  const std::string open = bytes_of<uint32_t>({0, 0xFFFF'FFFF}).substr(2);
  const std::string close = bytes_of<uint32_t>({0xE0DD'FFFE, 0});
  const std::string sound = preamble("1.2").substr(128) + bytes_of<uint16_t>({8, 0x1140}) + "SQ" +
                            open + item(element(8, 0x60, "CS", "CT")) + close +
                            bytes_of<uint16_t>({0x7FE0, 0x10}) + "OB" + open + item("") +
                            item("data") + close;
  ASSERT_TRUE(fuzz_input_file(sound));
  EXPECT_FALSE(fuzz_input_file(sound.substr(0, sound.find(close))));
  expect_both_outcomes(1000, [&](std::mt19937& dice) {
    return fuzz_input_file("DICM" + mutated(sound.substr(4), std::string::npos, dice));
  });
  expect_both_outcomes(300, [](std::mt19937& dice) {
    const std::string text = mutated(R"(-120.50\ +7e-1\3000 )", std::string::npos, dice);
    fuzz_input_file(text);
    return parse_decimal_strings(text).has_value();
  });
}

TEST(Properties, DamagedDicomMetadataIsReadOrRefused) {
  const std::string sound =
      R"({"segmentAttributes": [[{"labelID": 2, "SegmentLabel": "[left] kidney * 2?",)"
      R"( "recommendedDisplayRGBValue": [1, 20, 255]}]], "SeriesDescription": "Abdominal organs"})";
  ASSERT_TRUE(fuzz_input_file(sound));
  expect_both_outcomes(500, [&](std::mt19937& dice) {
    return fuzz_input_file(mutated(sound, std::string::npos, dice));
  });
}

TEST(Properties, DamagedOmeMetadataIsReadOrRefused) {
  for (const auto& seed : fs::directory_iterator(TILESEG_SOURCE_DIR "/tests/fuzz/ome_seeds")) {
    const std::string sound = read_file(seed);
    ASSERT_TRUE(fuzz_ome_metadata(sound)) << seed;
    expect_both_outcomes(400, [&](std::mt19937& dice) {
      return fuzz_ome_metadata(mutated(sound, std::string::npos, dice));
    });
  }
}

TEST(Properties, ADamagedTiffDescriptionIsReadOrRefused) {
  for (const char* sound : {"ImageJ=1.54\nimages=4\nslices=4\n", R"({"shape": [4, 8, 8]})",
                            R"(<OME><Pixels SizeC="1" SizeZ="4" SizeT="1"/></OME>)"}) {
    expect_both_outcomes(300, [&](std::mt19937& dice) {
      const std::string text = mutated(sound, std::string::npos, dice);
      fuzz_tiff_description(text);
      return is_accepted<InputError>([&] { require_plain_tiff_stack(text, 1, 4); });
    });
  }
}

TEST(Properties, ATiffDescriptionFitsOnlyPagesAlongOneAxis) {
  expect_both_outcomes(300, [](std::mt19937& dice) {
    const auto size = [&] { return static_cast<int64_t>(1 + dice() % 3); };
    const std::array sizes{size(), size(), size()};
    const std::array text{std::to_string(sizes[0]), std::to_string(sizes[1]),
                          std::to_string(sizes[2])};
    const int64_t planes = sizes[0] * sizes[1] * sizes[2];
    const int64_t pages = dice() % 2 == 0 ? planes : size();
    const bool fits = pages == planes && std::ranges::count(sizes, 1) >= 2;
    for (const std::string& description :
         {"ImageJ=1.54\nimages=" + std::to_string(planes) + "\nchannels=" + text[0] +
              "\nslices=" + text[1] + "\nframes=" + text[2],
          "<OME><Pixels SizeC=\"" + text[0] + "\" SizeZ=\"" + text[1] + "\" SizeT=\"" + text[2] +
              "\"/></OME>",
          "{\"shape\": [" + text[0] + ", " + text[1] + ", " + text[2] + ", 8, 8]}"}) {
      EXPECT_EQ(is_accepted<InputError>([&] { require_plain_tiff_stack(description, 1, pages); }),
                fits)
          << description << " with " << pages << " pages";
    }
    return fits;
  });
}

}  // namespace
}  // namespace tileseg
