#include "runtime/process.hpp"

#include <pthread.h>

namespace strida::detail {

int fork_count() {
  static int count = 0;
  [[maybe_unused]] static const int watching = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace strida::detail
