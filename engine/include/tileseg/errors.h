// The errors that tileseg throws. Each message names the file or field and the cause.
#pragma once

#include <stdexcept>

namespace tileseg {
#pragma GCC visibility push(default)

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option is out of range or contradicts another.
class OptionError : public Error {
 public:
  using Error::Error;
};

/// A model is damaged, inconsistent or needs something that is not built in.
class ModelError : public Error {
 public:
  using Error::Error;
};

/// A scan cannot be read or does not fit the model.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A result cannot be written.
class OutputError : public Error {
 public:
  using Error::Error;
};

/// The device is absent, or the network gave values that are not finite.
class ComputeError : public Error {
 public:
  using Error::Error;
};

/// A device failed or is too small; another one may still do the case.
class DeviceError : public ComputeError {
 public:
  using ComputeError::ComputeError;
};

/// The caller's stop callback asked to end the run.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

#pragma GCC visibility pop
}  // namespace tileseg
