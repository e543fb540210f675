#include "process.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <utility>

namespace bench {

std::string beside_this_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

Process::Process(const std::vector<std::string>& command) {
  const auto is_setting = [](const std::string& word) { return word.find('=') < word.find('/'); };
  const auto program = std::ranges::find_if_not(command, is_setting);
  name_ = *program;
  std::vector<char*> arguments;
  std::vector<char*> environment;  // The first of two settings of a name counts.
  for (auto word = command.begin(); word != command.end(); ++word) {
    (word < program ? environment : arguments).push_back(const_cast<char*>(word->c_str()));
  }
  for (char** setting = environ; *setting != nullptr; ++setting) environment.push_back(*setting);
  arguments.push_back(nullptr);
  environment.push_back(nullptr);

  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw std::runtime_error("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const int error =
      ::posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error != 0) {
    ::close(ends[0]);
    throw std::runtime_error("cannot run " + name_);
  }
  channel_ = ::fdopen(ends[0], "r");
}

Process::~Process() {
  std::fclose(channel_);
  if (id_ == 0) return;
  resume();
  ::waitpid(id_, nullptr, 0);
}

void Process::write_line(const std::string& line) {
  if (::dprintf(::fileno(channel_), "%s\n", line.c_str()) < 0)
    throw std::runtime_error(name_ + " has ended");
}

std::string Process::read_line() {
  std::string line;
  for (int c = 0; (c = std::fgetc(channel_)) != '\n'; line += static_cast<char>(c)) {
    if (c == EOF) throw std::runtime_error(name_ + " has ended");
  }
  return line;
}

void Process::finish() {
  int status = -1;
  ::waitpid(std::exchange(id_, 0), &status, 0);
  if (status != 0) throw std::runtime_error(name_ + " has failed");
}

void Process::pause() const { ::kill(id_, SIGSTOP); }
void Process::resume() const { ::kill(id_, SIGCONT); }

}  // namespace bench
