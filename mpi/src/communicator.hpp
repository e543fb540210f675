// A private communicator, and the way in which its ranks fail together.
#pragma once

#include <functional>
#include <memory>
#include <sstream>
#include <string>

#include <strida/mpi.hpp>

#include "duplicates.hpp"

namespace strida::mpi::detail {

using std::int64_t;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <class E, class... Parts>
[[noreturn]] void fail(const char* operation, const Parts&... cause) {
  throw E(text(operation, ": ", cause...));
}

/// MPI's words for a code.
std::string describe_code(int code);
/// Throws `MpiError` unless the code is success.
void check(int code, const char* call);

class Communicator {
 public:
  /// Collective.
  Communicator(const char* operation, MPI_Comm parent);

  MPI_Comm get() const { return duplicate_->handle; }
  /// For its messages, so that the ranks may start the exchanges of several tensors in any order.
  int tag() const { return tag_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Collective. Each rank runs `step`, which must wait for no other rank's, and which gives the
  /// arguments that all must have alike. If it throws on any rank, or they differ, this throws on
  /// every rank.
  void agree(const char* operation, const std::function<std::string()>& step) const;
  /// The same for a step with no arguments to compare.
  void together(const char* operation, const std::function<void()>& step) const;

  // Collective.
  std::string broadcast(std::string words, int root) const;
  IntList broadcast(const IntList& numbers, int root) const;
  int64_t greatest(int64_t own) const;

  /// Throws `Error` unless it is a rank.
  void check_rank(const char* operation, int rank) const;

 private:
  std::shared_ptr<Duplicate> duplicate_;
  int tag_ = 0;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace strida::mpi::detail
