#include <algorithm>

#include "formats/formats.h"
#include "fuzz/mutation.h"
#include "fuzz/targets.h"
#include "support/files.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

TEST(Properties, ADamagedNiftiHeaderIsReadOrRefused) {
  const std::string sound = read_file(fixture("nibabel") / "in/scan_0000.nii");
  expect_both_outcomes(
      2000, [&](std::mt19937& dice) { return fuzz_image_header(mutated(sound, 352, dice)); });
}

TEST(Properties, ADamagedTiffDescriptionIsReadOrRefused) {
  for (const char* sound : {"ImageJ=1.54\nimages=4\nslices=4\n", R"({"shape": [4, 8, 8]})",
                            R"(<OME><Pixels SizeC="1" SizeZ="4" SizeT="1"/></OME>)"}) {
    expect_both_outcomes(300, [&](std::mt19937& dice) {
      const std::string text = mutated(sound, std::string::npos, dice);
      fuzz_image_header(text);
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
