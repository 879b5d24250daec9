#include <numeric>

#include "formats/nifti/nifti_geometry.h"
#include "io/made_images.h"
#include "io/made_results.h"
#include "labels/label_colours.h"
#include "outputs/float_images.h"
#include "outputs/mask.h"
#include "outputs/preview.h"
#include "outputs/preview_planes.h"
#include "outputs/statistics.h"

namespace tileseg {
namespace {

using testing::Not;

/// Each voxel's value is its index.
Scan counting_scan(const ScanGeometry& geometry, int64_t channels = 1) {
  const Shape shape = geometry.to_reader.apply(geometry.stored.shape);
  Scan scan{
      .image = {channels, shape, geometry.spacing, Buffer<float>(channels * voxel_count(shape))},
      .geometry = std::make_shared<ScanGeometry>(geometry)};
  std::iota(scan.image.voxels.begin(), scan.image.voxels.end(), 0.0F);
  return scan;
}

class CaseOutputs : public testing::Test {
 protected:
  template <class Stage, class... Arguments>
  fs::path write(Stage stage, const std::string& name, const Arguments&... arguments) {
    StagedFiles files(folder_ / name);
    stage(files, folder_ / name, arguments...);
    files.commit();
    return folder_ / name;
  }

  std::string statistics(const ScanGeometry& geometry, const Dataset& dataset) {
    return read_file(write(stage_statistics, "a.csv",
                           counting_scan(geometry, std::ssize(dataset.channel_names)),
                           label_map(geometry.stored.shape, {0, 1, 1, 2}), dataset));
  }

  StoredImage preview(const Scan& scan, const LabelMap& labels, const Dataset& dataset,
                      const std::string& name = "a") {
    return read_image(write(stage_preview, "a.png", scan, labels, dataset, name));
  }

  TemporaryFolder folder_;
};

/// The pixels of a picture that have exactly this colour.
std::vector<int64_t> pixels_in(const StoredImage& picture, const Colour& colour) {
  const int64_t size = voxel_count(picture.layout.shape);
  const float* values = picture.voxels.data();
  std::vector<int64_t> found;
  for (int64_t i = 0; i < size; ++i) {
    const Colour pixel{static_cast<uint8_t>(values[i]), static_cast<uint8_t>(values[size + i]),
                       static_cast<uint8_t>(values[2 * size + i])};
    if (pixel == colour) found.push_back(i);
  }
  return found;
}

TEST_F(CaseOutputs, StatisticsGiveVolumesAndMeansOfClassesAndRegions) {
  const ScanGeometry geometry = geometry_for({2, 1, 2}, {.spacing = {2, 5, 10}});
  EXPECT_EQ(statistics(geometry, dataset_with(R"("a": 1, "b": 2, "c": 3)", "", R"(["T1", "T2"])")),
            "label,name,voxels,volume_ml,\"mean_T1\",\"mean_T2\",cut_by_edge\n"
            "1,\"a\",2,0.2,1.5,5.5,true\n2,\"b\",1,0.1,3,7,true\n3,\"c\",0,0,,,false\n");
  EXPECT_THAT(statistics(geometry, dataset_with(R"("all": [2, 1], "b": 2)",
                                                R"(, "regions_class_order": [1, 2])")),
              HasSubstr("\n1+2,\"all\",3,0.3,2,true\n2,\"b\",1,0.1,3,true\n"));
}

TEST_F(CaseOutputs, StatisticsFindEachFaceOfTheScanButNotThoseOfOnePlane) {
  const auto is_cut = [&](const Shape& shape, int64_t voxel) {
    LabelMap labels = label_map(shape, {});
    labels.voxels[voxel] = 7;
    const std::string table = read_file(
        write(stage_statistics, "a.csv", counting_scan(geometry_for(shape)), labels, Dataset()));
    EXPECT_THAT(table, HasSubstr("\n7,\"label 7\",1,"));
    return table.ends_with(",true\n");
  };
  for (int64_t voxel = 0; voxel < 27; ++voxel) EXPECT_EQ(is_cut({3, 3, 3}, voxel), voxel != 13);
  for (const Shape& flat : {Shape{1, 3, 3}, Shape{3, 1, 3}, Shape{3, 3, 1}}) {
    for (int64_t voxel = 0; voxel < 9; ++voxel) EXPECT_EQ(is_cut(flat, voxel), voxel != 4);
  }
}

TEST_F(CaseOutputs, StatisticsKeepNamesAsText) {
  const std::string table = statistics(
      geometry_for({2, 1, 2}),
      dataset_with(
          R"json("=SUM(A1)": 1, " @a": 2, "1-2": 3, "a, \"b\"": 4, "Größe": 5, "3rd": 6, "OCT4": 7, "True": 8, "margin2": 9)json"));
  EXPECT_TRUE(table.starts_with("\xEF\xBB\xBF"));
  for (const char* cell :
       {"1,\"'=SUM(A1)\",", "2,\"' @a\",", "3,\"'1-2\",", R"(4,"a, ""b""",)", "5,\"Größe\",",
        "6,\"3rd\",", "7,\"'OCT4\",", "8,\"'True\",", "9,\"margin2\","}) {
    EXPECT_THAT(table, HasSubstr(cell));
  }
}

TEST_F(CaseOutputs, StatisticsMindTheUnits) {
  const Dataset dataset = dataset_with(R"("a": 1)");
  ScanGeometry geometry = geometry_for({2, 1, 2}, {.spacing = {500, 1000, 2000}});
  geometry.stored.nifti.emplace(nifti_geometry_of(geometry.frame)).units = 3;  // micrometres
  write_labels(folder_ / "small.nii", label_map({2, 1, 2}, {}), geometry);
  for (const ImageReader reader : {ImageReader::kSimpleItk, ImageReader::kNibabel}) {
    EXPECT_THAT(statistics(*read_scan({folder_ / "small.nii"}, reader, 1).geometry, dataset),
                HasSubstr("\n1,\"a\",2,0.002,"));
  }
  geometry = geometry_for({1, 2, 2}, {.dimensions = 2, .spacing = {2, 3, 1}});
  EXPECT_THAT(statistics(geometry, dataset),
              HasSubstr("area_mm2,\"mean_T1\",cut_by_edge\n1,\"a\",2,,12,1.5"));
  write_labels(folder_ / "flat.png", label_map({1, 2, 2}, {}), geometry);
  EXPECT_THAT(
      statistics(*read_scan({folder_ / "flat.png"}, ImageReader::kNaturalImage2D, 1).geometry,
                 dataset),
      HasSubstr("\n1,\"a\",2,,1.5,"));
  write_labels(folder_ / "stack.tif", label_map({2, 1, 2}, {}), geometry_for({2, 1, 2}));
  write_file(folder_ / "stack.json", R"({"spacing": [2, 3, 4]})");
  EXPECT_THAT(
      statistics(*read_scan({folder_ / "stack.tif"}, ImageReader::kTiff3D, 1).geometry, dataset),
      HasSubstr("volume_in_spacing_units,\"mean_T1\",cut_by_edge\n1,\"a\",2,,48,"));
}

TEST_F(CaseOutputs, StatisticsMindAShearThatOnlyTheSformHolds) {
  // The slices are 4 mm apart, and each lies 3 mm to the side of the last.
  const Frame sheared{.spacing = {10, 10, 5},
                      .directions = {{{1, 0, 0}, {0, 1, 0}, {0, 0.6, 0.8}}}};
  const auto expect_the_volume = [&](NiftiGeometry nifti, const Frame& sform) {
    nifti.sform = ras_affine(sform);
    ScanGeometry geometry = geometry_for({2, 1, 2}, itk_frame(nifti));
    geometry.stored.nifti = nifti;
    EXPECT_THAT(statistics(geometry, dataset_with(R"("a": 1)")), HasSubstr("\n1,\"a\",2,0.8,"));
  };
  const NiftiGeometry planes = nifti_geometry_of({.spacing = {10, 10, 4}});
  expect_the_volume(planes, sheared);
  // dcm2niix gives the sform's third column the length of the slices' distance.
  expect_the_volume(planes, {.spacing = {10, 10, 4}, .directions = sheared.directions});
  // nibabel takes pixdim from the sform, and writes no qform or the nearest rotation.
  expect_the_volume(nifti_geometry_of(sheared), sheared);
  NiftiGeometry nearest = nifti_geometry_of(sheared);
  nearest.qform_code = 1;
  expect_the_volume(nearest, sheared);
}

TEST(PreviewPlanes, AreRadiologicalAndMeetTheForeground) {
  // In LPS, x runs to the patient's left, y to the back and z to the head.
  const Scan scan = counting_scan(geometry_for({4, 3, 5}, {.spacing = {1, 2, 3}}));
  LabelMap labels = label_map({4, 3, 5}, {});
  const auto voxel = [](int64_t z, int64_t y, int64_t x) { return (z * 3 + y) * 5 + x; };
  labels.voxels[voxel(1, 2, 4)] = 1;
  const std::vector<PreviewPlane> planes = choose_planes(scan, labels);
  ASSERT_EQ(planes.size(), 3);
  EXPECT_EQ(planes[0].title + planes[0].left + planes[0].top, "axialRA");
  EXPECT_EQ(planes[0].voxel(3, 1), voxel(1, 1, 3));
  EXPECT_EQ(planes[1].voxel(1, 0), voxel(3, 2, 1));
  EXPECT_EQ(planes[2].voxel(0, 3), voxel(0, 0, 4));
  EXPECT_EQ(planes[2].across.length(), 6);
  EXPECT_EQ(planes[2].down.length(), 12);
  EXPECT_THAT((std::array{planes[0].slice, planes[1].slice, planes[2].slice}),
              ElementsAre(2, 3, 5));
  EXPECT_EQ(planes[0].slices, 4);
}

TEST_F(CaseOutputs, APreviewIsTheSameHoweverTheScanIsTurnedForAModel) {
  const Shape shape{4, 3, 5};
  const Frame frame{.spacing = {1, 2, 9}};
  const Scan scan = counting_scan(geometry_for(shape, frame));
  const LabelMap labels = label_map(shape, {0, 0, 0, 0, 0, 0, 1, 1, 2, 0, 0, 1});
  const Dataset dataset = dataset_with(R"("a": 1, "b": 2)");
  const StoredImage picture = preview(scan, labels, dataset);
  for (const AxisMap& turn :
       {AxisMap{{2, 0, 1}, {true, false, true}}, AxisMap{{1, 0, 2}, {false, true, false}}}) {
    ScanGeometry geometry = geometry_for(shape, frame);
    geometry.to_reader = turn;
    const Frame as_read = geometry.reoriented_frame();
    geometry.spacing = {as_read.spacing[2], as_read.spacing[1], as_read.spacing[0]};
    Scan turned = counting_scan(geometry);
    turned.image.voxels = turn.apply(scan.image.voxels, shape);
    const LabelMap turned_labels{turn.apply(shape), turn.apply(labels.voxels, shape)};
    EXPECT_EQ(largest_difference(preview(turned, turned_labels, dataset).voxels, picture.voxels),
              0);
  }
}

TEST_F(CaseOutputs, APreviewShowsTheCasesNameEvenIfThatIsNoUtf8) {
  const auto picture_of = [&](const std::string& name) {
    return preview(counting_scan(geometry_for({2, 2, 2})), label_map({2, 2, 2}, {1}), Dataset(),
                   name)
        .voxels;
  };
  EXPECT_GT(largest_difference(picture_of("case 1"), picture_of("case 2")), 100);
  EXPECT_EQ(largest_difference(picture_of("case\xE9 1"), picture_of("case\uFFFD 1")), 0);
}

TEST(LabelColours, StayFarApart) {
  const auto least_difference = [](uint16_t labels) {
    double least = 255;
    for (uint16_t first = 1; first <= labels; ++first) {
      for (uint16_t second = 1; second < first; ++second)
        least = std::min(least, largest_difference(label_colour(first), label_colour(second)));
    }
    return least;
  };
  EXPECT_GE(least_difference(8), 85);
  EXPECT_GE(least_difference(24), 34);
  EXPECT_GT(least_difference(256), 0);
}

TEST_F(CaseOutputs, APreviewHasTrueAspectAndAPicturesColours) {
  ScanGeometry geometry = geometry_for({1, 2, 4}, {.dimensions = 2, .spacing = {1, 6, 1}});
  geometry.reader = ImageReader::kNaturalImage2D;
  Scan scan = counting_scan(geometry, 3);
  const Colour colour{200, 90, 30};
  for (int64_t i = 0; i < scan.image.voxels.size(); ++i) scan.image.voxels[i] = colour[i / 8];
  const StoredImage picture = preview(scan, label_map({1, 2, 4}, {}), dataset_with(R"("a": 1)"));
  const std::vector<int64_t> pixels = pixels_in(picture, colour);
  ASSERT_FALSE(pixels.empty());
  const int64_t width = picture.layout.shape[2];
  EXPECT_EQ(pixels.back() / width - pixels.front() / width + 1,
            3 * (pixels.back() % width - pixels.front() % width + 1));
}

TEST_F(CaseOutputs, APreviewOfCtKeepsTheSoftTissueWindowForALittleGas) {
  const auto mid_grey_pixels = [&](int64_t gas_voxels) {
    Scan scan = counting_scan(geometry_for({1, 2, 10}));
    std::ranges::fill(scan.image.voxels, 0.0F);  // two fifths from -160 to 240
    std::fill_n(scan.image.voxels.begin(), gas_voxels, -900.0F);
    const LabelMap labels = label_map({1, 2, 10}, std::vector<uint16_t>(10, 1));
    const Dataset dataset = dataset_with(R"("a": 1)", "", R"(["CT"])");
    return pixels_in(preview(scan, labels, dataset), {102, 102, 102}).size();
  };
  EXPECT_GT(mid_grey_pixels(2), 100'000);
  EXPECT_LT(mid_grey_pixels(8), 10'000);
}

TEST_F(CaseOutputs, APreviewsLegendHasEachLabelInAColourOfItsOwn) {
  std::vector<uint16_t> values(118);
  std::iota(values.begin(), values.end(), 1);
  const StoredImage picture =
      preview(counting_scan(geometry_for({5, 5, 60})), label_map({5, 5, 60}, values),
              dataset_with('"' + std::string(300, 'x') + R"(": 1, "肝\n": 2)"));
  std::set<Colour> colours;
  for (const uint16_t value : values) colours.insert(label_colour(value));
  EXPECT_EQ(colours.size(), values.size());
  for (const uint16_t value : {1, 64, 118}) {
    EXPECT_GE(pixels_in(picture, label_colour(value)).size(), 14 * 14) << value;
  }
}

TEST_F(CaseOutputs, ASlicerSegmentationNamesAndColoursItsLabels) {
  ScanGeometry geometry = geometry_for({2, 3, 4}, {.spacing = {1, 2, 3}, .origin = {4, 5, 6}});
  geometry.to_reader = {{2, 0, 1}, {true, false, true}};
  const LabelMap labels = label_map(geometry.to_reader.apply(Shape{2, 3, 4}), {0, 3, 3, 1});
  const Dataset dataset = dataset_with(R"("Größe": 1, "absent": 2, "two\nlines": 3)");
  const fs::path plain = write(stage_mask, "a.nrrd", labels, geometry, dataset);
  const fs::path named = write(stage_mask, "a.Seg.nrrd", labels, geometry, dataset);
  expect_same_image(named, plain);
  EXPECT_THAT(read_file(plain), Not(HasSubstr("Segment")));
  EXPECT_THAT(read_file(named), Not(HasSubstr("absent")));
  for (const std::string line :
       {"Segment0_Name:=Größe", "Segment0_Color:=1 0.533333 0.133333", "Segment1_Name:=two lines",
        "Segment1_LabelValue:=3", "Segment1_Extent:=0 3 0 2 0 1"}) {
    EXPECT_THAT(read_file(named), HasSubstr('\n' + line + '\n'));
  }
  EXPECT_THAT(read_file(write(stage_mask, "flat.seg.nrrd", label_map({1, 2, 2}, {1}),
                              geometry_for({1, 2, 2}, {.dimensions = 2}), dataset)),
              HasSubstr("\nsizes: 2 2 1\n"));
}

TEST_F(CaseOutputs, AFloatImageLiesWhereTheMaskDoes) {
  ScanGeometry geometry = geometry_for({2, 3, 4}, {.spacing = {1, 2, 3}, .origin = {4, 5, 6}});
  geometry.to_reader = {{2, 0, 1}, {true, false, true}};
  const LabelMap labels = counting_labels(geometry.to_reader.apply(Shape{2, 3, 4}), 24);
  Buffer<float> values(24);
  for (int i = 0; i < 24; ++i) values[i] = static_cast<float>(i) / 32;
  for (const std::string ending :
       {".nii.gz", ".nii", ".hdr", ".seg.nrrd", ".nhdr", ".mha", ".mhd", ".gipl", ".tif"}) {
    const fs::path mask =
        write(stage_mask, "a" + ending, labels, geometry, dataset_with(R"("a": 1)"));
    const fs::path image =
        write(stage_float_image, "b" + float_image_ending(mask), labels.shape, values, geometry);
    expect_same_place(image, mask);
    std::vector<float> expected = values_in(mask);
    for (float& value : expected) value /= 32;
    EXPECT_EQ(values_in(image), expected) << ending;
  }
  EXPECT_EQ(float_image_ending("a.seg.nrrd"), ".nrrd");
  EXPECT_EQ(float_image_ending("a.PNG"), ".tif");
  EXPECT_THROW(write(stage_float_image, "c.nii", Shape{1, 1, 24}, values, geometry), OutputError);
  EXPECT_THROW(write(stage_float_image, "c.png", Shape{1, 1, 24}, values, geometry_for({1, 1, 24})),
               OutputError);
}

TEST_F(CaseOutputs, NeedTheScansVoxels) {
  Scan scan = counting_scan(geometry_for({2, 1, 2}));
  scan.image.voxels = {};
  EXPECT_THROW(write(stage_statistics, "a", scan, label_map({2, 1, 2}, {}), Dataset()),
               OutputError);
  EXPECT_THROW(preview(scan, label_map({2, 1, 2}, {}), Dataset()), OutputError);
}

}  // namespace
}  // namespace tileseg
