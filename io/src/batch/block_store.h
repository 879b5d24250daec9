// The finished blocks of one case, which wait on the disk until all are there. They lie in the
// hidden folder of records and have no metadata, so nothing can take them for a result.
#pragma once

#include "formats/boxed_samples.h"
#include "formats/zarr/zarr_volume.h"
#include "tileseg/batch_options.h"
#include "tileseg/blocks.h"

namespace tileseg {

/// A chunk's file of labels appears whole and last, so it shows that the chunk is finished. Runs on
/// several machines may share a store. Everything lies along the reader's axes, and throws
/// OutputError.
class BlockStore {
 public:
  static Shape chunk_for_case(const Shape& shape, const BatchOptions& options);
  /// Removes whatever blocks wait for this mask.
  static void remove(const std::filesystem::path& mask);

  /// Runs share blocks exactly if they give the same `identity`, which must cover all that decides
  /// the labels. With 0 `classes`, no probabilities are kept.
  BlockStore(const std::filesystem::path& mask, const std::string& identity, const Shape& shape,
             const Shape& chunk, int64_t classes);

  /// The sink and the readers must not outlive the store.
  VolumeSink sink() const;
  ChannelReader labels() const;
  ChannelReader probabilities() const;

  /// Whether all chunks are there, and this part is the one that is to make the result of them.
  bool claim_result(int part, int parts) const;
  /// Whether blocks of another identity wait for the same mask.
  bool has_rivals() const;

 private:
  Cells chunks() const { return {{{}, labels_.shape()}, labels_.chunk()}; }
  bool has_chunk(const Box& chunk) const;
  void write_chunks(const Box& block, const std::function<void(const Box& chunk)>& write) const;
  /// Returns `read` with a check that no chunk was missing or damaged.
  ChannelReader checked(ChannelReader read) const;

  std::filesystem::path folder_;
  ZarrVolume labels_;
  ZarrVolume probabilities_;
};

}  // namespace tileseg
