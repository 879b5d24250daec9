#include "image/filled_mask.h"

#include <cerrno>

#include "image/crop.h"
#include "support/nameless_file.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

constexpr uint8_t kMixed = 3;
constexpr int kFaces = 6;

}  // namespace

FilledMask::FilledMask(const Shape& shape, const Shape& piece, std::filesystem::path scratch_folder)
    : whole_{{}, shape},
      cells_(whole_, piece),
      piece_voxels_(voxel_count(piece)),
      pieces_(cells_.count(), {kUndecided}),
      folder_(std::move(scratch_folder)) {
  scratch_ = open_nameless_file(folder_);
  require_good();
}

void FilledMask::require_good() const {
  if (scratch_) return;
  throw OutputError("the scratch file for the scan's nonzero region, in " + folder_.string() +
                    ", failed: " + std::generic_category().message(errno));
}

Box FilledMask::beyond(const Box& piece, int face) {
  Box layer = piece;
  const int axis = face / 2;
  layer.origin[axis] += face % 2 == 0 ? -1 : piece.shape[axis];
  layer.shape[axis] = 1;
  return layer;
}

void FilledMask::add(int64_t index, std::span<const float> values) {
  Buffer<uint8_t> states(voxel_count(cells_[index].shape));
  mark_nonzero(values, states);
  flood(index, std::move(states), /*is_new=*/true);
}

void FilledMask::flood(int64_t index, Buffer<uint8_t> states, bool is_new) {
  const Box piece = cells_[index];
  bool has_changed = false;
  const bool is_open = std::ranges::find(states, kUndecided) != states.end();
  for (int face = 0; is_open && face < kFaces; ++face) {
    Box layer = beyond(piece, face);
    const bool is_scans_face = intersection(layer, whole_) != layer;
    const Buffer<uint8_t> neighbours = is_scans_face ? Buffer<uint8_t>() : read(layer);
    layer.origin[face / 2] += face % 2 == 0 ? 1 : -1;
    for_each_shared_row(layer, piece, [&](int64_t in_layer, int64_t in_piece, int64_t length) {
      for (int64_t x = 0; x < length; ++x) {
        if (states[in_piece + x] != kUndecided) continue;
        if (!is_scans_face && neighbours[in_layer + x] != kOutside) continue;
        flood_outside(states.data(), piece.shape, in_piece + x);
        has_changed = true;
      }
    });
  }
  if (is_new || has_changed) store(index, states);
  for (int face = 0; has_changed && face < kFaces; ++face) {
    if (const Box layer = beyond(piece, face); intersection(layer, whole_) == layer)
      pieces_[cells_.index_of(layer.origin)].has_news = true;
  }
  pieces_[index].has_news = false;
}

void FilledMask::store(int64_t index, const Buffer<uint8_t>& states) {
  Piece& piece = pieces_[index];
  piece.is_open = std::ranges::find(states, kUndecided) != states.end();
  piece.state = std::ranges::count(states, states[0]) == states.size() ? states[0] : kMixed;
  if (piece.state != kMixed) return;
  scratch_.seekp(index * piece_voxels_);
  scratch_.write(reinterpret_cast<const char*>(states.data()), states.size()).flush();
  require_good();
}

void FilledMask::fill_holes(const std::function<void()>& between_pieces) {
  const auto is_due = [](const Piece& piece) { return piece.is_open && piece.has_news; };
  for (bool backwards = true; std::ranges::any_of(pieces_, is_due); backwards = !backwards) {
    for (int64_t step = 0; step < cells_.count(); ++step) {
      const int64_t index = backwards ? cells_.count() - 1 - step : step;
      if (!is_due(pieces_[index])) continue;
      between_pieces();
      flood(index, read(cells_[index]), /*is_new=*/false);
    }
  }
}

Buffer<uint8_t> FilledMask::read(const Box& box) const {
  Buffer<uint8_t> states(voxel_count(box.shape));
  const Cells met = cells_.meeting(box);
  std::vector<uint8_t> rows;
  for (int64_t each = 0; each < met.count(); ++each) {
    const Box piece = met[each];
    const int64_t index = cells_.index_of(piece.origin);
    const Box common = intersection(piece, box);
    // The piece's whole rows are read, since those of one plane follow each other in the file.
    Box plane{{common.origin[0], common.origin[1], piece.origin[2]},
              {1, common.shape[1], piece.shape[2]}};
    rows.assign(voxel_count(plane.shape), pieces_[index].state);
    for (; plane.origin[0] < common.origin[0] + common.shape[0]; ++plane.origin[0]) {
      if (pieces_[index].state == kMixed) {
        scratch_.seekg(index * piece_voxels_ + offset_in(piece, plane.origin));
        scratch_.read(reinterpret_cast<char*>(rows.data()), std::ssize(rows));
        require_good();
      }
      copy_shared(rows.data(), plane, states.data(), box);
    }
  }
  return states;
}

}  // namespace tileseg
