#include "formats/zarr/zarr_volume.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <random>
#include <ranges>

#include "files/in_parallel.h"
#include "formats/boxed_samples.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// As many chunks are unpacked at once as a writer has boxes.
constexpr int kMostReadingThreads = kMostWritingThreads;

std::string last_error() { return std::generic_category().message(errno); }

int64_t chunks_in_file(const ArrayMetadata& array) {
  int64_t count = 1;
  for (size_t axis = 0; axis < array.file.size(); ++axis)
    count *= array.file[axis] / array.chunk[axis];
  return count;
}

/// A link that leads nowhere stands for a chunk that exists, but has not been fetched or mounted.
bool leads_through_broken_link(fs::path file, const fs::path& folder) {
  std::error_code absent;
  while (file != folder && !fs::exists(fs::symlink_status(file, absent))) file = file.parent_path();
  return !fs::exists(file, absent);
}

template <class Sample, class Value>
void encode(const Value* values, int64_t count, float scale, char* bytes) {
  auto* samples = reinterpret_cast<Sample*>(bytes);
  const float half = std::is_integral_v<Sample> ? 0.5F : 0;
  for (int64_t i = 0; i < count; ++i)
    samples[i] = static_cast<Sample>(static_cast<float>(values[i]) * scale + half);
}

}  // namespace

/// The file of one chunk, or of a shard with its index. Its errors name no file.
class ZarrVolume::StoredFile {
 public:
  StoredFile(const fs::path& file, const fs::path& folder, const ArrayMetadata& array)
      : array_(array), descriptor_(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ >= 0) return;
    if (errno != ENOENT) throw InputError(last_error());
    if (leads_through_broken_link(file, folder))
      throw InputError("it is a link that leads nowhere");
  }
  StoredFile(const StoredFile&) = delete;
  StoredFile& operator=(const StoredFile&) = delete;
  ~StoredFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  void read_index() {
    if (descriptor_ < 0) return;
    struct stat facts{};
    if (fstat(descriptor_, &facts) != 0) throw InputError(last_error());
    size_ = facts.st_size;
    if (!array_.has_shards) return;
    const int64_t bytes = chunks_in_file(array_) * int64_t{sizeof(Entry)};
    const int64_t stored = bytes + std::ssize(array_.index_codecs) * int64_t{sizeof(uint32_t)};
    if (stored > size_) throw InputError("it is cut short");
    index_ = unpack_chunk(read({array_.index_is_first ? 0 : static_cast<uint64_t>(size_ - stored),
                                static_cast<uint64_t>(stored)}),
                          array_.index_codecs, bytes);
  }

  /// Returns the samples of the chunk with a voxel at `place`, or nothing if it is missing.
  Buffer<char> samples(const Sizes& place) const {
    if (descriptor_ < 0) return {};
    Entry entry{0, static_cast<uint64_t>(size_)};
    if (array_.has_shards) {
      int64_t number = 0;
      for (size_t axis = 0; axis < place.size(); ++axis) {
        number = number * (array_.file[axis] / array_.chunk[axis]) +
                 place[axis] % array_.file[axis] / array_.chunk[axis];
      }
      std::memcpy(&entry, &index_[number * int64_t{sizeof(Entry)}], sizeof(Entry));
      if (entry.offset == UINT64_MAX && entry.bytes == UINT64_MAX) return {};
    }
    if (std::cmp_greater(entry.bytes, most_packed_bytes(array_.chunk_bytes())))
      throw InputError("it is larger than a chunk of this array can be");
    return unpack_chunk(read(entry), array_.codecs, array_.chunk_bytes());
  }

 private:
  struct Entry {
    uint64_t offset;
    uint64_t bytes;
  };

  Buffer<char> read(const Entry& entry) const {
    if (std::cmp_greater(entry.offset, size_)) throw InputError("it is cut short");
    Buffer<char> bytes(static_cast<int64_t>(entry.bytes));
    for (int64_t done = 0; done < bytes.size();) {
      const ssize_t count = pread(descriptor_, &bytes[done], bytes.size() - done,
                                  static_cast<off_t>(entry.offset) + done);
      if (count <= 0) throw InputError(count == 0 ? "it is cut short" : last_error());
      done += count;
    }
    return bytes;
  }

  const ArrayMetadata& array_;
  int descriptor_;
  int64_t size_ = 0;
  Buffer<char> index_;
};

ZarrVolume::ZarrVolume(fs::path folder, ArrayMetadata metadata, const AxisRoles& roles)
    : folder_(std::move(folder)),
      metadata_(std::move(metadata)),
      roles_(roles),
      strides_(metadata_.shape.size()) {
  for (int64_t stride = 1; const size_t axis : std::views::reverse(metadata_.order)) {
    strides_[axis] = stride;
    stride *= metadata_.chunk[axis];
  }
}

int64_t ZarrVolume::along(const Sizes& sizes, size_t role) const {
  const std::optional<size_t>& axis = roles_.at(role);
  return axis ? sizes[*axis] : 1;
}

Shape ZarrVolume::in_space(const Sizes& sizes) const {
  return {along(sizes, 1), along(sizes, 2), along(sizes, 3)};
}

Sizes ZarrVolume::place_of(int64_t channel, const Shape& voxel) const {
  Sizes place(metadata_.shape.size());
  for (size_t role = 0; const int64_t index : {channel, voxel[0], voxel[1], voxel[2]}) {
    if (const std::optional<size_t>& axis = roles_.at(role++)) place[*axis] = index;
  }
  return place;
}

fs::path ZarrVolume::file_of(int64_t channel, const Shape& voxel) const {
  std::string name = metadata_.prefix;
  for (size_t axis = 0; const int64_t index : place_of(channel, voxel)) {
    if (!name.empty()) name += metadata_.separator;
    name += std::to_string(index / metadata_.file[axis++]);
  }
  return folder_ / name;
}

int64_t ZarrVolume::buffer_bytes() const {
  // A chunk is held packed, for gzip twice, and unpacked.
  const auto at_once = std::min<int64_t>(
      {thread_count(), kMostReadingThreads, channels() * Cells({{}, shape()}, chunk()).count()});
  return at_once *
         (3 * most_packed_bytes(metadata_.chunk_bytes()) + 16 * chunks_in_file(metadata_));
}

void ZarrVolume::read(int64_t first_channel, const Box& box, std::span<float> values) const {
  const Region wanted{first_channel, std::ssize(values) / voxel_count(box.shape), box};
  const Cells files = Cells({{}, shape()}, in_space(metadata_.file)).meeting(box);
  const int64_t step = along(metadata_.file, 0);
  for (int64_t channel = first_channel / step * step; channel < first_channel + wanted.channels;
       channel += step) {
    const auto read_one = [&](int64_t index) {
      read_file({channel, step, files[index]}, wanted, values.data());
    };
    // The threads share a shard's chunks, or else the files.
    in_parallel(files.count(), read_one, metadata_.has_shards ? 1 : kMostReadingThreads);
  }
}

void ZarrVolume::read_file(const Region& file, const Region& wanted, float* values) const {
  const fs::path path = file_of(file.first_channel, file.box.origin);
  try {
    StoredFile stored(path, folder_, metadata_);
    stored.read_index();
    const Cells chunks = Cells(file.box, chunk()).meeting(intersection(file.box, wanted.box));
    const int64_t step = along(metadata_.chunk, 0);
    const int64_t end =
        std::min(file.first_channel + file.channels, wanted.first_channel + wanted.channels);
    for (int64_t channel = std::max(file.first_channel, wanted.first_channel / step * step);
         channel < end; channel += step) {
      const auto read_one = [&](int64_t index) {
        read_chunk(stored, {channel, step, chunks[index]}, wanted, values);
      };
      in_parallel(chunks.count(), read_one, kMostReadingThreads);
    }
  } catch (const InputError& error) {
    throw InputError("the " + std::string(metadata_.has_shards ? "shard " : "chunk ") +
                     path.string() + " cannot be read: " + error.what());
  }
}

void ZarrVolume::read_chunk(const StoredFile& file, const Region& chunk, const Region& wanted,
                            float* values) const {
  const Buffer<char> samples = file.samples(place_of(chunk.first_channel, chunk.box.origin));
  const Box common = intersection(chunk.box, wanted.box);
  const Box within = relative_to(common, chunk.box);
  const Shape strides = in_space(strides_);
  SampleCoding coding = metadata_.coding;
  coding.step = strides[2];
  const int64_t bytes = sample_bytes(coding.type);
  const int64_t end =
      std::min(chunk.first_channel + chunk.channels, wanted.first_channel + wanted.channels);
  for (int64_t channel = std::max(chunk.first_channel, wanted.first_channel); channel < end;
       ++channel) {
    float* target = values + (channel - wanted.first_channel) * voxel_count(wanted.box.shape) +
                    offset_in(wanted.box, common.origin);
    const int64_t first =
        (channel - chunk.first_channel) * along(strides_, 0) + within.origin[2] * strides[2];
    for (int64_t z = 0; z < common.shape[0]; ++z) {
      for (int64_t y = 0; y < common.shape[1]; ++y) {
        const std::span row(target + (z * wanted.box.shape[1] + y) * wanted.box.shape[2],
                            common.shape[2]);
        const int64_t source =
            first + (within.origin[0] + z) * strides[0] + (within.origin[1] + y) * strides[1];
        if (samples.empty()) {
          std::ranges::fill(row, metadata_.fill);
        } else {
          decode_samples(&samples[source * bytes], coding, row);
        }
      }
    }
  }
}

template <class Value>
void ZarrVolume::write(int64_t channel, const Shape& voxel, const Box& box, const Value* values,
                       float scale) const {
  const SampleType type = metadata_.coding.type;
  auto* encode_row = encode<float, Value>;
  if (type == SampleType::kUint8) encode_row = encode<uint8_t, Value>;
  if (type == SampleType::kUint16) encode_row = encode<uint16_t, Value>;
  std::vector<char> samples(metadata_.chunk_bytes());
  const int64_t bytes = sample_bytes(type);
  for_each_shared_row(box, {voxel, chunk()}, [&](int64_t source, int64_t target, int64_t length) {
    encode_row(values + source, length, scale, &samples[target * bytes]);
  });

  const fs::path file = file_of(channel, voxel);
  const fs::path partial = file.string() + ".partial-" + std::to_string(std::random_device()());
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  std::ofstream stream(partial, std::ios::binary);
  stream << pack_chunk(samples);
  stream.close();
  if (!stream || std::rename(partial.c_str(), file.c_str()) != 0) throw OutputError(last_error());
}

template void ZarrVolume::write(int64_t, const Shape&, const Box&, const float*, float) const;
template void ZarrVolume::write(int64_t, const Shape&, const Box&, const uint16_t*, float) const;

}  // namespace tileseg
