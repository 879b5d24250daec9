#include "backends/buffer_plan.h"

#include <algorithm>

#include "backends/liveness.h"

namespace tileseg {
namespace {

using Slot = BufferPlan::Slot;

/// The existing slots that hold the output of a layer; none if it needs a new one.
std::vector<size_t> reused_slots(const BufferPlan& plan, const Layer& layer, size_t index) {
  const std::vector<size_t>& first = plan.slots_of_value[layer.inputs.front()];
  const std::vector<size_t>& second = plan.slots_of_value[layer.inputs.back()];
  switch (layer.kind) {
    case LayerKind::kInstanceNorm:
    case LayerKind::kScaleShift:
    case LayerKind::kLeakyRelu:
      return first;
    case LayerKind::kConcat:
      return {first[0], second[0]};
    case LayerKind::kAdd:
      return plan.slots[first[0]].last_layer == index ? first : std::vector<size_t>();
    default:
      return {};
  }
}

}  // namespace

void place_slots(BufferPlan& plan) {
  std::vector<Slot*> waiting;
  waiting.reserve(plan.slots.size());
  for (Slot& slot : plan.slots) waiting.push_back(&slot);
  std::ranges::stable_sort(waiting, std::greater(), &Slot::size);
  std::vector<const Slot*> placed;  // by offset
  for (Slot* slot : waiting) {
    for (const Slot* other : placed) {
      if (other->last_layer < slot->first_layer || slot->last_layer < other->first_layer) continue;
      if (slot->offset + slot->size <= other->offset) break;
      slot->offset = std::max(slot->offset, other->offset + other->size);
    }
    placed.insert(std::ranges::upper_bound(placed, slot->offset, {}, &Slot::offset), slot);
    plan.arena_size = std::max(plan.arena_size, slot->offset + slot->size);
  }
}

void overlap_slots(BufferPlan& plan, const std::vector<SlotOverlap>& overlaps) {
  // The input's slot stands in for both while they are placed.
  BufferPlan merged{plan.slots};
  for (Slot& slot : merged.slots) slot.offset = 0;
  for (const auto& [input, output, lead] : overlaps) {
    merged.slots[input].size += lead;
    merged.slots[input].last_layer = merged.slots[output].last_layer;
    merged.slots[output].size = 0;
  }
  place_slots(merged);
  for (size_t i = 0; i < plan.slots.size(); ++i) plan.slots[i].offset = merged.slots[i].offset;
  for (const auto& [input, output, lead] : overlaps) {
    plan.slots[output].offset = plan.slots[input].offset;
    plan.slots[input].offset += lead;
  }
  plan.arena_size = merged.arena_size;
}

BufferPlan plan_buffers(const Network& network, const std::function<int64_t(ValueId)>& size_of) {
  const std::vector<size_t> readers = last_readers(network);
  BufferPlan plan{{{0, 0, size_of(0), 0, readers[0]}}, {{0}}};
  for (size_t i = 0; i + 1 < network.layers.size(); ++i) {
    const auto value = static_cast<ValueId>(i + 1);
    std::vector<size_t> slots = reused_slots(plan, network.layers[i], i);
    if (slots.empty()) {
      slots = {plan.slots.size()};
      plan.slots.push_back({value, 0, size_of(value), i, i});
    }
    for (const size_t slot : slots) {
      plan.slots[slot].last_layer = std::max(plan.slots[slot].last_layer, readers[value]);
    }
    plan.slots_of_value.push_back(slots);
  }
  place_slots(plan);
  return plan;
}

}  // namespace tileseg
