// A scan's nonzero region with its holes filled, for a scan that does not fit in memory.
#pragma once

#include <filesystem>
#include <fstream>
#include <vector>

#include "support/boxes.h"

namespace tileseg {

/// The outside spreads from the scan's faces piece by piece, and back again until nothing changes.
/// Pieces that are not all of one state wait in a nameless file, at a byte for each voxel. Throws
/// OutputError.
class FilledMask {
 public:
  FilledMask(const Shape& shape, const Shape& piece, std::filesystem::path scratch_folder);

  /// Takes the pieces of Cells({{}, shape}, piece) in their order, each with all its channels.
  void add(int64_t index, std::span<const float> values);
  /// Comes after the last piece. `between_pieces` may throw to give up.
  void fill_holes(const std::function<void()>& between_pieces);

  /// Returns 0 for each voxel of the box that lies outside, and another value for the rest.
  Buffer<uint8_t> read(const Box& box) const;

 private:
  struct Piece {
    uint8_t state;          ///< The MaskState of all its voxels, or kMixed.
    bool is_open = false;   ///< Whether some of its voxels are undecided.
    bool has_news = false;  ///< Whether a neighbour has changed since it was flooded.
  };

  /// Returns the layer of voxels just beyond one of a piece's six faces.
  static Box beyond(const Box& piece, int face);
  /// Floods a piece from whatever outside it touches, and stores it if it is new or has changed.
  void flood(int64_t index, Buffer<uint8_t> states, bool is_new);
  void store(int64_t index, const Buffer<uint8_t>& states);
  void require_good() const;

  Box whole_;
  Cells cells_;
  int64_t piece_voxels_;
  std::vector<Piece> pieces_;
  std::filesystem::path folder_;
  mutable std::fstream scratch_;
};

}  // namespace tileseg
