#include "formats/itk_session.h"

#include <iostream>

namespace tileseg {
namespace {

thread_local bool muted = false;

/// Stands before a stream's buffer and passes on all but what a muted thread writes. MetaIO and
/// GDCM have no switch for their messages, and swapping the buffer for each call would swallow
/// those of other threads.
class ThreadFilter : public std::streambuf {
 public:
  explicit ThreadFilter(std::ostream& stream) : stream_(stream), target_(stream.rdbuf()) {
    if (target_ != nullptr) stream_.rdbuf(this);
  }
  ThreadFilter(const ThreadFilter&) = delete;
  ThreadFilter& operator=(const ThreadFilter&) = delete;
  ~ThreadFilter() override {
    if (stream_.rdbuf() == this) stream_.rdbuf(target_);
  }

 protected:
  std::streamsize xsputn(const char* text, std::streamsize count) override {
    return muted ? count : target_->sputn(text, count);
  }
  int_type overflow(int_type letter) override {
    return muted || letter == traits_type::eof()
               ? traits_type::not_eof(letter)
               : target_->sputc(traits_type::to_char_type(letter));
  }
  int sync() override { return muted ? 0 : target_->pubsync(); }

 private:
  std::ostream& stream_;
  std::streambuf* target_;
};

// From the start, while no other thread can be writing. The streams' text is not changed.
// NOLINTBEGIN(bugprone-throwing-static-initialization)
ThreadFilter error_filter(std::cerr);
ThreadFilter output_filter(std::cout);
// NOLINTEND(bugprone-throwing-static-initialization)

std::mutex itk_mutex;

}  // namespace

ItkSession::ItkSession() : lock_(itk_mutex) { muted = true; }

ItkSession::~ItkSession() { muted = false; }

}  // namespace tileseg
