#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <filesystem>
#include <string>

inline std::string beside_the_tests(const std::string& path) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / path;
}

/// Runs tests/probe.cpp in a new process, and gives what it prints.
inline std::string probe(const std::string& settings, const std::string& argument = "") {
  const std::string command =
      "env " + settings + " '" + beside_the_tests("strida_probe") + "' " + argument;
  std::FILE* pipe = ::popen((command + " 2>&1").c_str(), "r");
  std::string output(1000, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  const int status = ::pclose(pipe);
  return output + "status " + std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}
