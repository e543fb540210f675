#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <filesystem>
#include <string>

inline std::string beside_the_tests(const std::string& path) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / path;
}

/// Runs a command, and gives what it prints and its status.
inline std::string output_of(const std::string& command) {
  std::FILE* pipe = ::popen((command + " 2>&1").c_str(), "r");
  std::string output(1000, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  const int status = ::pclose(pipe);
  return output + "status " + std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}

/// The same for tests/probe.cpp, with some variables set.
inline std::string probe(const std::string& settings, const std::string& argument = "") {
  return output_of("env " + settings + " '" + beside_the_tests("strida_probe") + "' " + argument);
}

#define EXPECT_SAYS(output, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, output)
