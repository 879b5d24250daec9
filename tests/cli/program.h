// Runs the built program.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "support/checks.h"
#include "support/files.h"

namespace tileseg {

using Words = std::vector<std::string>;

class Program : public testing::Test {
 protected:
  /// The environment holds nothing but `environment_`.
  pid_t start(Words arguments, const fs::path& terminal = {}) {
    arguments.insert(arguments.begin(), TILESEG_PROGRAM);
    const fs::path output = terminal.empty() ? folder_ / "stdout" : terminal;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, output.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0600);
    posix_spawn_file_actions_addopen(&actions, 2, (folder_ / "stderr").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    std::signal(SIGINT, SIG_DFL);  // a shell starts background jobs with it ignored
    pid_t child = 0;
    const int error = posix_spawn(&child, TILESEG_PROGRAM, &actions, nullptr,
                                  c_strings(arguments).data(), c_strings(environment_).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category());
    return child;
  }

  /// The exit status as a shell gives it.
  static int wait_for(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

  int run(Words arguments, const fs::path& terminal = {}) {
    return wait_for(start(std::move(arguments), terminal));
  }

  std::string printed() const { return read_file(folder_ / "stdout"); }
  std::string errors() const { return read_file(folder_ / "stderr"); }

  TemporaryFolder folder_;
  Words environment_;

 private:
  static std::vector<char*> c_strings(Words& words) {
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    return pointers;
  }
};

}  // namespace tileseg
