// Lays a network's tensors out in one arena, for backends that work in place.
#pragma once

#include <functional>
#include <vector>

#include "tileseg/network.h"

namespace tileseg {

/// Norms and activations keep their input's buffer, a concat is its two inputs' buffers, and a
/// sum overwrites an input that nothing else reads later. The head has no buffer.
struct BufferPlan {
  struct Slot {
    ValueId value;   ///< The first value that it holds.
    int64_t offset;  ///< In the unit of `size_of`.
    int64_t size;
    size_t first_layer;
    size_t last_layer;
  };
  std::vector<Slot> slots;
  std::vector<std::vector<size_t>> slots_of_value;
  int64_t arena_size = 0;
};

/// Gives slots their offsets: largest first, each at the lowest that is free for its whole life.
void place_slots(BufferPlan& plan);

BufferPlan plan_buffers(const Network& network, const std::function<int64_t(ValueId)>& size_of);

/// A layer's output that overwrites one of its inputs while the layer runs.
struct SlotOverlap {
  size_t input_slot;  ///< The layer is the last to read this slot, which has the output's size.
  size_t output_slot;
  int64_t lead;  ///< How far the output starts before the input.
};

/// Places the slots anew, with these overlaps. No slot may be in two of them.
void overlap_slots(BufferPlan& plan, const std::vector<SlotOverlap>& overlaps);

}  // namespace tileseg
