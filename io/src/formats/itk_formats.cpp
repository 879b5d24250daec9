// Through ITK's untemplated classes: MetaImage, GIPL and BMP both ways, one DICOM file in, and NRRD
// and PNG out.
#include <itkBMPImageIO.h>
#include <itkGDCMImageIO.h>
#include <itkGiplImageIO.h>
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>
#include <itkPNGImageIO.h>

#include <fstream>
#include <map>

#include "formats/formats.h"
#include "formats/itk_session.h"
#include "tileseg/errors.h"
#include "vector3.h"

namespace tileseg {
namespace {

itk::ImageIOBase::Pointer make_io(Format format) {
  // clang-format off
  switch (format) {
    case Format::kNrrd: return itk::NrrdImageIO::New();
    case Format::kMetaImage: return itk::MetaImageIO::New();
    case Format::kGipl: return itk::GiplImageIO::New();
    case Format::kPng: return itk::PNGImageIO::New();
    case Format::kDicom: return itk::GDCMImageIO::New();
    default: return itk::BMPImageIO::New();
  }
  // clang-format on
}

/// On one line, and without the "ITK ERROR: Class(address): " that it starts with.
std::string describe(const itk::ExceptionObject& error) {
  std::string text = error.GetDescription();
  if (const size_t end = text.find("): "); end != std::string::npos) text.erase(0, end + 3);
  std::ranges::replace(text, '\n', ' ');
  return text;
}

SampleType sample_type(itk::IOComponentEnum type) {
  using Itk = itk::IOComponentEnum;
  const std::map<Itk, SampleType> types{
      {Itk::UCHAR, SampleType::kUint8},      {Itk::CHAR, SampleType::kInt8},
      {Itk::USHORT, SampleType::kUint16},    {Itk::SHORT, SampleType::kInt16},
      {Itk::UINT, SampleType::kUint32},      {Itk::INT, SampleType::kInt32},
      {Itk::ULONG, SampleType::kUint64},     {Itk::LONG, SampleType::kInt64},
      {Itk::ULONGLONG, SampleType::kUint64}, {Itk::LONGLONG, SampleType::kInt64},
      {Itk::FLOAT, SampleType::kFloat32},    {Itk::DOUBLE, SampleType::kFloat64}};
  if (!types.contains(type)) throw InputError("its voxel type is not supported");
  return types.at(type);
}

void select_whole_image(itk::ImageIOBase& io) {
  itk::ImageIORegion region(io.GetNumberOfDimensions());
  for (unsigned axis = 0; axis < io.GetNumberOfDimensions(); ++axis) {
    region.SetSize(axis, io.GetDimensions(axis));
  }
  io.SetIORegion(region);
}

ImageLayout layout_of(const itk::ImageIOBase& io) {
  const unsigned axes = std::min(io.GetNumberOfDimensions(), 3U);
  ImageLayout layout{{1, 1, 1}, {.dimensions = static_cast<int>(axes)}, {}};
  for (unsigned axis = 0; axis < axes; ++axis) {
    layout.shape[2 - axis] = static_cast<int64_t>(io.GetDimensions(axis));
    layout.frame.origin[axis] = io.GetOrigin(axis);
    layout.frame.spacing[axis] = std::abs(io.GetSpacing(axis));
    Vector3 direction{};
    std::copy_n(io.GetDirection(axis).begin(), axes, direction.begin());
    layout.frame.directions[axis] = scaled(direction, io.GetSpacing(axis) < 0 ? -1 : 1);
  }
  return layout;
}

/// ITK reads past the end of a short BMP file without a word.
void require_whole_bitmap(const std::filesystem::path& file, const itk::BMPImageIO& bitmap) {
  std::ifstream stream(file, std::ios::binary);
  const auto field = [&](int offset, int bytes) -> int64_t {
    uint32_t value = 0;
    stream.seekg(offset).read(reinterpret_cast<char*>(&value), bytes);
    return value;
  };
  const auto size = static_cast<int64_t>(std::filesystem::file_size(file));
  require_room(size, Packing::kRaw, field(2, 4));
  constexpr int kRunLengths = 1;
  constexpr int kOldHeaderBytes = 12;
  const int64_t bits = field(field(14, 4) == kOldHeaderBytes ? 24 : 28, 2);
  require_room(size - field(10, 4),
               bitmap.GetBMPCompression() == kRunLengths ? Packing::kDeflate : Packing::kRaw,
               static_cast<int64_t>(bitmap.GetImageSizeInPixels()) * bits / 8);
}

/// ITK expands every palette to colours, and takes a pixel's unused fourth byte for alpha. For
/// scikit-image, a palette that is the scale of greys is one channel.
int64_t bitmap_channels(const itk::BMPImageIO& bitmap) {
  constexpr int kBitFields = 3;
  const auto& palette = bitmap.GetColorPalette();
  bool greys = !palette.empty();
  for (size_t i = 0; i < palette.size(); ++i) {
    greys = greys && palette[i][0] == i && palette[i][1] == i && palette[i][2] == i;
  }
  if (greys) return 1;
  return bitmap.GetBMPCompression() == kBitFields ? bitmap.GetNumberOfComponents() : 3;
}

}  // namespace

StoredImage read_with_itk(const std::filesystem::path& file, Format format, Extent extent) try {
  const ItkSession session;
  const itk::ImageIOBase::Pointer io = make_io(format);
  io->SetFileName(file);
  io->ReadImageInformation();
  const unsigned axes = io->GetNumberOfDimensions();
  require_image_axes(axes);
  const auto volumes = static_cast<int64_t>(axes == 4 ? io->GetDimensions(3) : 1);
  const int64_t components = io->GetNumberOfComponents();
  if (volumes > 1 && components > 1)
    throw InputError("it is a series of images with several values per voxel");

  const auto* bitmap = dynamic_cast<const itk::BMPImageIO*>(io.GetPointer());
  StoredImage image{
      .layout = layout_of(*io),
      .channels = bitmap != nullptr ? bitmap_channels(*bitmap) : volumes * components};

  const SampleCoding coding{.type = sample_type(io->GetComponentType()), .step = components};
  const int64_t size = sample_bytes(coding.type);
  if (bitmap != nullptr && image.channels == 4) image.opaque_alpha = 255;
  image.has_orientation = bitmap == nullptr && format != Format::kGipl;
  // The samples, and as much again if ITK holds them compressed. GDCM holds two more copies.
  image.buffer_bytes_per_value = (format == Format::kDicom ? 4 : 2) * size;
  const int64_t voxels = image.value_count() / image.channels;
  const int64_t bytes = volumes * voxels * components * size;
  const bool has_data_section = format == Format::kMetaImage || format == Format::kGipl;
  if (bitmap != nullptr) require_whole_bitmap(file, *bitmap);
  if (has_data_section) require_room_for_data(file, format, bytes);
  if (!image.allocate(extent)) return image;
  if (has_data_section) verify_compressed_data(file, format, bytes);
  Buffer<char> samples(bytes);
  select_whole_image(*io);
  io->Read(samples.data());
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    decode_samples(&samples[channel * (components > 1 ? 1 : voxels) * size], coding,
                   std::span(&image.voxels[channel * voxels], voxels));
  }
  return image;
} catch (const itk::ExceptionObject& error) {
  // MetaImage's reason is whatever errno last held.
  throw InputError(format == Format::kMetaImage
                       ? "its header is damaged, or its data is missing or cut short"
                       : "it cannot be read: " + describe(error));
} catch (const InputError&) {
  throw;
} catch (const std::bad_alloc&) {
  throw;
} catch (...) {  // GDCM and MetaIO throw types of their own, and strings
  throw InputError("it is damaged");
}

void write_with_itk(const std::filesystem::path& file, Format format, const ImageLayout& layout,
                    const StoredSamples& samples,
                    const std::map<std::string, std::string>& fields) try {
  const bool wide = samples.type == SampleType::kUint16;
  if (format == Format::kBmp && wide)
    throw OutputError("a BMP file cannot hold labels from 255 on");
  const ItkSession session;
  const itk::ImageIOBase::Pointer io = make_io(format);
  const int axes = is_picture(format) ? 2 : layout.frame.dimensions;
  io->SetNumberOfDimensions(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Vector3& direction = layout.frame.directions[axis];
    io->SetDimensions(axis, layout.shape[2 - axis]);
    io->SetSpacing(axis, layout.frame.spacing[axis]);
    io->SetOrigin(axis, layout.frame.origin[axis]);
    io->SetDirection(axis, std::vector(direction.begin(), direction.begin() + axes));
  }
  io->SetPixelType(itk::IOPixelEnum::SCALAR);
  io->SetNumberOfComponents(1);
  io->SetComponentType(wide ? itk::IOComponentEnum::USHORT : itk::IOComponentEnum::UCHAR);
  if (samples.type == SampleType::kFloat32) io->SetComponentType(itk::IOComponentEnum::FLOAT);
  for (const auto& [key, value] : fields)
    itk::EncapsulateMetaData(io->GetMetaDataDictionary(), key, value);
  io->SetUseCompression(true);
  io->SetFileName(file);
  select_whole_image(*io);
  if (!io->CanWriteFile(file.c_str())) throw OutputError("ITK writes no file with this ending");
  io->Write(samples.bytes.data());
} catch (const itk::ExceptionObject& error) {
  throw OutputError(describe(error));
}

}  // namespace tileseg
