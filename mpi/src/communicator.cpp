#include "communicator.hpp"

#include <array>
#include <new>

#include "runtime/tracing.hpp"

namespace strida::mpi::detail {
namespace {

bool is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

/// The errors that keep their type from one rank to the others, each before its base.
template <class... Errors>
struct Kinds {
  static int64_t of(const std::exception& error) {
    int64_t kind = 0;
    static_cast<void>(((dynamic_cast<const Errors*>(&error) != nullptr || (++kind, false)) || ...));
    return kind;
  }

  [[noreturn]] static void raise(int64_t kind, const std::string& message) {
    ((kind-- == 0 ? throw Errors(message) : void()), ...);
    throw Error(message);
  }
};
using Carried = Kinds<AxisError, ShapeError, DTypeError, IndexError, DeviceError, OutOfMemory,
                      IoError, TraceError, MpiError>;

/// FNV-1a, since `std::hash` may differ between the ranks' machines.
std::uint64_t hash_of(const std::string& words) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : words) hash = (hash ^ letter) * 0x100000001b3;
  return hash;
}

}  // namespace

std::string describe_code(int code) {
  std::string words(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  MPI_Error_string(code, words.data(), &length);
  return words.substr(0, length);
}

void check(int code, const char* call) {
  if (code != MPI_SUCCESS) fail<MpiError>(call, describe_code(code));
}

Communicator::Communicator(const char* operation, MPI_Comm parent) {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0 || is_finalized()) {
    fail<MpiError>(operation, "it must come between MPI_Init and MPI_Finalize");
  }
  if (parent == MPI_COMM_NULL) fail<MpiError>(operation, "the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  check(MPI_Comm_test_inter(parent, &joins_two_groups), "MPI_Comm_test_inter");
  if (joins_two_groups != 0) fail<MpiError>(operation, "an intercommunicator cannot hold a tensor");
  constexpr int tags = 32768;  // The fewest that MPI allows.
  duplicate_ = duplicate(parent);
  tag_ = duplicate_->last_tag = (duplicate_->last_tag + 1) % tags;
  MPI_Comm_rank(get(), &rank_);
  MPI_Comm_size(get(), &size_);
}

void Communicator::agree(const char* operation, const std::function<std::string()>& step) const {
  if (is_finalized()) fail<MpiError>(operation, "it must come before MPI_Finalize");
  std::string words;
  IntList failure;  // Its kind and its errno.
  try {
    if (strida::detail::active_trace_id() != 0)
      fail<TraceError>(operation, "a compiled function cannot make a collective call");
    words = text(operation, " of ", step());
  } catch (const std::exception& error) {
    const auto* of_a_file = dynamic_cast<const IoError*>(&error);
    failure = {Carried::of(error), of_a_file != nullptr ? of_a_file->code() : 0};
    words = error.what();
  }
  // One reduction finds the first rank that failed, and the least and the greatest hash.
  const auto hash = static_cast<int64_t>(hash_of(words));
  std::array<int64_t, 3> least = {failure.empty() ? size_ : rank_, hash, ~hash};
  check(MPI_Allreduce(MPI_IN_PLACE, least.data(), 3, MPI_INT64_T, MPI_MIN, get()), "MPI_Allreduce");
  if (least[0] < size_) {
    const auto culprit = static_cast<int>(least[0]);
    const std::string message = text(broadcast(words, culprit), " (on rank ", culprit, ")");
    failure = broadcast(failure, culprit);
    if (failure[1] != 0) throw IoError(message, static_cast<int>(failure[1]));
    Carried::raise(failure[0], message);
  }
  if (least[1] == ~least[2]) return;
  const std::string first = broadcast(words, 0);
  const auto other = static_cast<int>(greatest(words != first ? rank_ : 0));
  fail<ShapeError>(operation, "the ranks disagree: rank 0 has ", first, ", but rank ", other,
                   " has ", broadcast(words, other));
}

void Communicator::together(const char* operation, const std::function<void()>& step) const {
  agree(operation, [&] {
    step();
    return "the same";
  });
}

std::string Communicator::broadcast(std::string words, int root) const {
  auto length = static_cast<int>(words.size());
  check(MPI_Bcast(&length, 1, MPI_INT, root, get()), "MPI_Bcast");
  words.resize(length);
  check(MPI_Bcast(words.data(), length, MPI_CHAR, root, get()), "MPI_Bcast");
  return words;
}

IntList Communicator::broadcast(const IntList& numbers, int root) const {
  auto length = static_cast<int>(numbers.size());
  check(MPI_Bcast(&length, 1, MPI_INT, root, get()), "MPI_Bcast");
  IntList received = numbers;
  received.resize(length, 0);
  check(MPI_Bcast(received.data(), length, MPI_INT64_T, root, get()), "MPI_Bcast");
  return received;
}

int64_t Communicator::greatest(int64_t own) const {
  check(MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, MPI_MAX, get()), "MPI_Allreduce");
  return own;
}

void Communicator::check_rank(const char* operation, int rank) const {
  if (rank < 0 || rank >= size_)
    fail<Error>(operation, "there is no rank ", rank, " among ", size_);
}

}  // namespace strida::mpi::detail
