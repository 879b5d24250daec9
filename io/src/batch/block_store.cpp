#include "batch/block_store.h"

#include <bit>

#include "files/digest.h"
#include "files/in_parallel.h"
#include "files/paths.h"
#include "files/result_record.h"
#include "files/staged_files.h"
#include "outputs/probability_store.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

std::string short_digest(const std::string& text) { return digest_of_text(text).substr(0, 32); }

fs::path folder_for(const fs::path& mask) {
  return mask.parent_path() / kRecordFolder / ("blocks-" + short_digest(mask.filename()));
}

ZarrVolume volume_in(const fs::path& folder, int64_t channels, const Shape& shape,
                     const Shape& chunk) {
  return {
      folder,
      plain_metadata({channels, shape[0], shape[1], shape[2]}, {1, chunk[0], chunk[1], chunk[2]},
                     SampleType::kUint16, /*is_version_2=*/true),
      {0, 1, 2, 3}};
}

}  // namespace

Shape BlockStore::chunk_for_case(const Shape& shape, const BatchOptions& options) {
  // Small chunks let blocks fill the memory, but each is a file.
  constexpr int kSmallExponent = 18;
  const bool would_be_many = options.probability_store || voxel_count(shape) > int64_t{1} << 34U;
  Shape chunk = chunk_for(shape, would_be_many ? kBoxExponent : kSmallExponent);
  for (int64_t& side : chunk) {
    if (options.block_size > 0 && side > options.block_size)
      side = std::bit_floor(static_cast<unsigned>(options.block_size));
  }
  return chunk;
}

void BlockStore::remove(const fs::path& mask) {
  // Another part must see all of the store or nothing, so it is renamed first.
  const fs::path folder = folder_for(mask);
  const fs::path leaving = folder.string() + ".removed";
  std::error_code absent;
  fs::remove_all(leaving, absent);
  fs::rename(folder, leaving, absent);
  fs::remove_all(leaving, absent);
}

BlockStore::BlockStore(const fs::path& mask, const std::string& identity, const Shape& shape,
                       const Shape& chunk, int64_t classes)
    : folder_(folder_for(mask) /
              short_digest(identity + to_string(chunk) + " " + std::to_string(classes))),
      labels_(volume_in(folder_ / "labels", 1, shape, chunk)),
      probabilities_(volume_in(folder_ / "probabilities", classes, shape, chunk)) {}

bool BlockStore::has_chunk(const Box& chunk) const {
  // A machine that lost its power may have left empty files.
  std::error_code absent;
  return fs::file_size(labels_.file_of(0, chunk.origin), absent) > 0 && !absent;
}

void BlockStore::write_chunks(const Box& block, const std::function<void(const Box&)>& write) const
    try {
  const Cells within = chunks().meeting(block);
  in_parallel(within.count(), [&](int64_t index) { write(within[index]); }, kMostWritingThreads);
} catch (const OutputError& error) {
  throw OutputError("its blocks cannot be written to " + folder_.string() + ": " + error.what());
}

VolumeSink BlockStore::sink() const {
  VolumeSink sink{.chunk = labels_.chunk(),
                  .has_chunk = std::bind_front(&BlockStore::has_chunk, this)};
  sink.write_labels = [this](const Box& block, const LabelMap& labels) {
    // A missing chunk of probabilities means 0, so none may be lost once the labels vouch for it.
    const fs::path earlier = folder_ / "probabilities";
    if (const std::error_code error =
            is_present(earlier) ? flush_to_disk(earlier) : std::error_code())
      throw OutputError(earlier.string() + ": cannot be written: " + error.message());
    write_chunks(block, [&](const Box& chunk) {
      labels_.write(0, chunk.origin, block, labels.voxels.data());
    });
  };
  if (probabilities_.channels() == 0) return sink;
  sink.write_probabilities = [this](const Box& block, int64_t index, const Buffer<float>& values) {
    write_chunks(block, [&](const Box& chunk) {
      bool counts = false;
      for_each_shared_row(block, chunk, [&](int64_t first, int64_t /*in_chunk*/, int64_t length) {
        counts = counts || std::any_of(&values[first], &values[first] + length, [](float value) {
                   return value * kProbabilitySteps >= 0.5F;
                 });
      });
      if (counts) {
        probabilities_.write(index, chunk.origin, block, values.data(), kProbabilitySteps);
      } else {
        std::error_code absent;  // An attempt whose chunk was damaged may have left one.
        fs::remove(probabilities_.file_of(index, chunk.origin), absent);
      }
    });
  };
  return sink;
}

ChannelReader BlockStore::checked(ChannelReader read) const {
  return [this, read = std::move(read)](int64_t channel, const Box& box, std::span<float> values) {
    const Cells met = chunks().meeting(box);
    try {
      read(channel, box, values);
    } catch (const InputError& error) {
      std::error_code left_behind;
      for (int64_t index = 0; index < met.count(); ++index)
        fs::remove(labels_.file_of(0, met[index].origin), left_behind);
      throw OutputError(error.what() + std::string("; run the case again to make that block anew"));
    }
    for (int64_t index = 0; index < met.count(); ++index) {
      if (!has_chunk(met[index]))
        throw OutputError("something else has removed blocks from " + folder_.string());
    }
  };
}

ChannelReader BlockStore::labels() const {
  return checked(std::bind_front(&ZarrVolume::read, labels_));
}

ChannelReader BlockStore::probabilities() const {
  return checked(probabilities_in(probabilities_, kProbabilitySteps));
}

bool BlockStore::has_rivals() const {
  std::error_code absent;
  return std::ranges::any_of(fs::directory_iterator(folder_.parent_path(), absent),
                             [&](const fs::path& each) { return each != folder_; });
}

bool BlockStore::claim_result(int part, int parts) const {
  if (parts == 1) return true;
  const Cells all = chunks();
  for (int64_t index = 0; index < all.count(); ++index) {
    if (!has_chunk(all[index])) return false;
  }
  // Making a link is atomic on network disks too. The part that made it may try again later.
  const fs::path claim = folder_ / ("finisher-of-" + std::to_string(parts));
  std::error_code error;
  fs::create_symlink(std::to_string(part), claim, error);
  const bool is_taken =
      error == std::errc::file_exists || error == std::errc::no_such_file_or_directory;
  // On a disk without links, two parts may both write the result, which does no harm.
  return !is_taken || fs::read_symlink(claim, error) == std::to_string(part);
}

}  // namespace tileseg
