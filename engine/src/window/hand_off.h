// The one way out of a run for a result tensor.
#pragma once

#include <ATen/core/Tensor.h>

namespace tileseg {

/// Moves a contiguous result to the host, and clones it only if it is still an inference tensor.
///
/// A run's tensors are inference tensors, so each is copied exactly once: by the transfer if it
/// is on a device, else by the clone. The outcome is an ordinary, mutable tensor that aliases no
/// workspace. A tensor that is already ordinary and on the host is returned as it is.
at::Tensor hand_off(const at::Tensor& result);

/// The same, except that the one copy goes to the caller's `target` if that is not null. It must
/// have room for the result.
at::Tensor hand_off(const at::Tensor& result, void* target);

}  // namespace tileseg
