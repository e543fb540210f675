#pragma once

#include <sys/types.h>

#include <cstdio>
#include <string>
#include <vector>

namespace bench {

/// A file in the folder of this program.
std::string beside_this_program(const std::string& name);

/// A child process that talks in lines. Each method throws if it has failed.
class Process {
 public:
  /// The command may start with `NAME=value` settings.
  explicit Process(const std::vector<std::string>& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void write_line(const std::string& line);
  std::string read_line();
  /// Waits for it to end well.
  void finish();
  /// A paused process cannot disturb a timing, as a pool of spinning threads would.
  void pause() const;
  void resume() const;

 private:
  std::string name_;
  pid_t id_ = 0;
  std::FILE* channel_ = nullptr;
};

}  // namespace bench
