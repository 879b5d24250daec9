#include "tileseg/itk.h"

#include <itkImageFileReader.h>
#include <itkNiftiImageIO.h>

#include "bindings/fixture_case.h"

namespace tileseg {
namespace {

using Volume = itk::Image<float, 3>;

Volume::Pointer read_with_itk(const fs::path& file) {
  const auto reader = itk::ImageFileReader<Volume>::New();
  reader->SetImageIO(itk::NiftiImageIO::New());
  reader->SetFileName(file);
  reader->Update();
  return reader->GetOutput();
}

TEST(Itk, ImagesGiveNnUnetsLabelsWhetherOrNotTheReaderReorients) {
  for (const char* name : {"nearest", "itk_reorient", "nibabel_reorient"}) {
    const FixtureCase given(name);
    const Volume::Pointer image = read_with_itk(given.folder / "in/scan_0000.nii.gz");
    const Scan scan = make_scan({from_itk(*image)}, given.model.reader);
    const auto mask = to_itk(Predictor(given.model.model).predict(scan.image).labels, scan, *image);

    EXPECT_TRUE(mask->IsSameImageGeometryAs(image));
    const Volume::Pointer expected = read_with_itk(given.folder / "expected/scan.nii.gz");
    EXPECT_LE(share_that_differs(from_itk(*mask).voxels, from_itk(*expected).voxels),
              kLabelTolerance)
        << name;
  }
}

TEST(Itk, ARegionKeepsItsPlaceAndChannelsMustLineUp) {
  const auto picture = itk::Image<uint8_t, 2>::New();
  picture->SetRegions({{{10, 20}}, {{3, 2}}});
  picture->SetSpacing(0.5);
  picture->Allocate(true);
  const PlacedVolume channel = from_itk(*picture);
  EXPECT_THAT(channel.shape, ElementsAre(1, 2, 3));
  EXPECT_THAT(channel.origin_xyz, ElementsAre(5, 10, 0));
  EXPECT_EQ(make_scan({channel, channel}, ImageReader::kSimpleItk).image.channels, 2);

  PlacedVolume shifted = channel;
  shifted.origin_xyz[0] += 1;
  EXPECT_THAT(
      message_of<InputError>([&] { make_scan({channel, shifted}, ImageReader::kSimpleItk); }),
      HasSubstr("channel 1 starts at"));
}

}  // namespace
}  // namespace tileseg
