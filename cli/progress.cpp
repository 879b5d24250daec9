#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "messages.h"

namespace tileseg::cli {
namespace {

using namespace std::chrono_literals;

/// "0:07", "12:34" or "1:02:03".
std::string clock_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  std::ostringstream text;
  text << std::setfill('0');
  if (whole >= 3600) text << whole / 3600 << ':' << std::setw(2);
  text << whole / 60 % 60 << ':' << std::setw(2) << whole % 60;
  return text.str();
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressPrinter::ProgressPrinter(bool show_progress, bool verbose)
    : show_progress_(show_progress), verbose_(verbose), on_terminal_(isatty(STDOUT_FILENO) != 0) {}

BatchCallbacks ProgressPrinter::callbacks() {
  return {.on_start = [this](int64_t cases) { cases_ = cases; },
          .on_progress = [this](const std::string& name, int64_t done,
                                int64_t tiles) { print_progress(name, done, tiles); },
          .on_result = [this](const CaseResult& result) { print_result(result); }};
}

void ProgressPrinter::erase_bar() const {
  if (on_terminal_ && show_progress_) std::cout << "\r\x1b[K" << std::flush;
}

void ProgressPrinter::print_progress(const std::string& name, int64_t done, int64_t tiles) {
  const Clock::time_point now = Clock::now();
  if (!start_) start_ = last_print_ = now;
  in_flight_[name] = static_cast<double>(done) / static_cast<double>(tiles);
  const bool due = on_terminal_ ? done == 0 || done == tiles || now - last_print_ > 100ms
                                : now - last_print_ > 10s;
  if (!show_progress_ || !due) return;
  last_print_ = now;

  std::string status = std::to_string(done) + "/" + std::to_string(tiles) + " tiles";
  double begun = 0;
  for (const auto& entry : in_flight_) begun += entry.second;
  if (predicted_ + begun > 0) {
    const double seconds_a_case =
        std::chrono::duration<double>(now - *start_).count() / (predicted_ + begun);
    const double cases_left = static_cast<double>(cases_ - finished_) - begun;
    status += ", " + clock_text(seconds_a_case * cases_left) + " left";
  }
  if (!on_terminal_) {
    std::cout << name << ": " << status << '\n' << std::flush;
    return;
  }
  constexpr int64_t kBarWidth = 24;
  std::string bar(kBarWidth * done / tiles, '#');
  bar.resize(kBarWidth, '.');
  const std::string line = "[" + bar + "] " + status + "  " + name;
  std::cout << '\r' << line.substr(0, terminal_columns() - 1) << "\x1b[K" << std::flush;
}

void ProgressPrinter::print_result(const CaseResult& result) {
  erase_bar();
  ++finished_;
  if (const auto ended = in_flight_.extract(result.name)) predicted_ += ended.mapped();
  for (const std::string& warning : result.warnings) print_warning(warning);
  if (result.status == CaseResult::Status::kFailed) print_error(result.error);

  std::cout << '[' << finished_ << '/' << cases_ << "] " << result.name << ": ";
  if (result.status == CaseResult::Status::kWritten) {
    std::cout << "wrote " << result.output.string() << " in " << std::fixed << std::setprecision(1)
              << result.seconds << " s\n";
  } else if (result.status == CaseResult::Status::kPartial) {
    std::cout << "this part's blocks are done; the last part to end writes "
              << result.output.string() << '\n';
  } else {
    std::cout << (result.status == CaseResult::Status::kSkipped ? "skipped, already there\n"
                                                                : "failed\n");
  }
  if (const auto& blocks = result.blocks; blocks && (verbose_ || blocks->resumed > 0)) {
    std::cout << "  blocks of " << to_string(blocks->shape) << ": " << blocks->predicted
              << " predicted, " << blocks->resumed << " from an earlier run\n";
  }
  if (verbose_ && result.report.tiles > 0) {
    std::cout << "  " << to_string(result.scan_shape) << " voxels, "
              << to_string(result.resampled_shape) << " for the network; " << result.report.tiles
              << " tiles, summed on the "
              << (result.report.sums == MemoryPolicy::kDevice ? "device; " : "host; ")
              << result.report.passes << " passes, " << std::setprecision(2)
              << result.report.network_seconds << " s in the network\n";
  }
  std::cout << std::flush;
}

decltype(DownloadOptions::on_progress) download_printer() {
  using Clock = std::chrono::steady_clock;
  return
      [last_line = std::string(), last_folder = std::filesystem::path(), last_time = Clock::now()](
          const std::filesystem::path& folder, int64_t bytes, int64_t total) mutable {
        constexpr int64_t kMegabyte = 1'000'000;
        std::string line = "Fetching " + folder.string();
        if (bytes > 0) line += ": " + std::to_string(bytes / kMegabyte);
        if (bytes > 0)
          line += (total > 0 ? " of " + std::to_string(total / kMegabyte) : "") + " MB";
        const bool is_due =
            folder != last_folder || (bytes > 0 && bytes == total) || Clock::now() - last_time > 2s;
        if (!is_due || line == last_line) return;
        std::cout << line << '\n' << std::flush;
        last_line = line;
        last_folder = folder;
        last_time = Clock::now();
      };
}

}  // namespace tileseg::cli
