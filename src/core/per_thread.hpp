#pragma once

namespace strida::detail {

/// The calling thread's own `T`. Unlike a plain `thread_local`, it can still be used from the
/// destructor of a global, which runs after the thread's own objects are gone.
template <class T>
T& per_thread() {
  static thread_local T* instance = nullptr;
  if (instance == nullptr) [[unlikely]] {
    struct Reaper {
      ~Reaper() {
        delete instance;
        instance = nullptr;
      }
    };
    instance = new T;
    static thread_local const Reaper reaper;
  }
  return *instance;
}

}  // namespace strida::detail
