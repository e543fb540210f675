#include "duplicates.hpp"

#include <mutex>
#include <utility>
#include <vector>

#include "communicator.hpp"

namespace strida::mpi::detail {
namespace {

constexpr int most_unshared = 512;

struct Ledger {
  std::mutex mutex;
  int living = 0;
  std::vector<MPI_Comm> dropped;
};

/// It outlives a tensor that is a global.
Ledger& ledger() {
  static auto* const all = new Ledger;
  return *all;
}

/// Gives how many are left.
int free_dropped() {
  std::unique_lock lock(ledger().mutex);
  std::vector<MPI_Comm> dropped = std::exchange(ledger().dropped, {});
  const int living = ledger().living;
  lock.unlock();
  for (MPI_Comm& handle : dropped) MPI_Comm_free(&handle);
  return living;
}

/// An attribute of a communicator. That of the shared duplicate itself must not keep it alive.
struct Shared {
  std::shared_ptr<Duplicate> owner;
  std::weak_ptr<Duplicate> duplicate;
};

int key_of_shared() {
  static const int key = [] {
    const auto drop = [](MPI_Comm /*holder*/, int /*key*/, void* shared, void* /*extra*/) -> int {
      delete static_cast<Shared*>(shared);
      return MPI_SUCCESS;
    };
    int made = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop, &made, nullptr),
          "MPI_Comm_create_keyval");
    return made;
  }();
  return key;
}

std::shared_ptr<Duplicate> shared_duplicate(MPI_Comm parent) {
  Shared* known = nullptr;
  int is_known = 0;
  check(MPI_Comm_get_attr(parent, key_of_shared(), static_cast<void*>(&known), &is_known),
        "MPI_Comm_get_attr");
  if (is_known != 0) return known->duplicate.lock();
  auto made = std::make_shared<Duplicate>(parent);
  check(MPI_Comm_set_attr(parent, key_of_shared(), new Shared{made, made}), "MPI_Comm_set_attr");
  check(MPI_Comm_set_attr(made->handle, key_of_shared(), new Shared{nullptr, made}),
        "MPI_Comm_set_attr");
  return made;
}

}  // namespace

Duplicate::Duplicate(MPI_Comm parent) {
  // The user's handler would abort where MPI has no communicator left.
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(parent, &handler);
  MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  const int code = MPI_Comm_dup(parent, &handle);
  MPI_Comm_set_errhandler(parent, handler);
  MPI_Errhandler_free(&handler);
  check(code, "MPI_Comm_dup");
  const std::lock_guard lock(ledger().mutex);
  ++ledger().living;
}

Duplicate::~Duplicate() {
  const std::lock_guard lock(ledger().mutex);
  --ledger().living;
  ledger().dropped.push_back(handle);
}

std::shared_ptr<Duplicate> duplicate(MPI_Comm parent) {
  int most = free_dropped();
  check(MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, parent), "MPI_Allreduce");
  return most < most_unshared ? std::make_shared<Duplicate>(parent) : shared_duplicate(parent);
}

}  // namespace strida::mpi::detail
