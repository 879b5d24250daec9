#include "process.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "exit_status.h"

namespace tileseg::cli {
namespace {

std::atomic<int> stop_signal = 0;

/// A signal that the shell ignores, as for a job in the background, stays ignored.
void stop_gently_on(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;
  action.sa_handler = [](int received) { stop_signal = received; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(number, &action, nullptr);
}

}  // namespace

void survive_failed_writes() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  // The next file to be opened would take a closed stream's number, and get its messages.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int with_output_checked(int status) {
  if (std::cout.flush()) return status;
  std::cerr << "error: standard output could not be written; no file is affected by that\n";
  return kWrongCallOrModel;
}

BatchCallbacks stopping_on_signals(BatchCallbacks callbacks) {
  callbacks.on_start = [announce = callbacks.on_start](int64_t cases) {
    stop_gently_on(SIGINT);
    stop_gently_on(SIGTERM);
    if (announce) announce(cases);
  };
  callbacks.should_stop = [] { return stop_signal != 0; };
  return callbacks;
}

void end_if_signalled() {
  if (stop_signal != 0) std::raise(stop_signal);
}

}  // namespace tileseg::cli
