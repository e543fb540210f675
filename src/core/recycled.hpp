#pragma once

#include <cstddef>
#include <new>

#include "core/per_thread.hpp"

namespace strida::detail {

/// A base for a `T` that comes and goes by the dozen on every call: each thread keeps some spare.
template <class T>
class Recycled {
 public:
  static void* operator new(std::size_t size) {
    auto& spare = per_thread<Spare>();
    return spare.count > 0 ? spare.blocks[--spare.count] : ::operator new(size);
  }

  static void operator delete(void* memory) noexcept {
    auto& spare = per_thread<Spare>();
    if (spare.count + 1 > most_spare) {
      ::operator delete(memory);
    } else {
      spare.blocks[spare.count++] = memory;
    }
  }

 private:
#if defined(STRIDA_SANITIZED)
  static constexpr std::size_t most_spare = 0;  // Let the sanitizer see each one's whole life.
#else
  static constexpr std::size_t most_spare = 64;
#endif

  struct Spare {
    Spare() = default;
    Spare(const Spare&) = delete;
    Spare& operator=(const Spare&) = delete;
    ~Spare() {
      while (count > 0) ::operator delete(blocks[--count]);
    }
    void* blocks[most_spare + 1];
    std::size_t count = 0;
  };
};

}  // namespace strida::detail
