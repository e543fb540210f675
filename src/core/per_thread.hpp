#pragma once

namespace strida::detail {

/// A plain load finds it, where the usual model for a shared library makes a call. The few such
/// pointers fit in the room that the C library keeps for libraries which are loaded late.
template <class T>
[[gnu::tls_model("initial-exec")]] inline thread_local T* per_thread_instance = nullptr;

template <class T>
[[gnu::noinline]] T& make_per_thread() {
  struct Reaper {
    ~Reaper() {
      delete per_thread_instance<T>;
      per_thread_instance<T> = nullptr;
    }
  };
  per_thread_instance<T> = new T;
  static thread_local const Reaper reaper;
  return *per_thread_instance<T>;
}

/// The calling thread's own `T`. Unlike a plain `thread_local`, it can still be used from the
/// destructor of a global, which runs after the thread's own objects are gone.
template <class T>
T& per_thread() {
  return per_thread_instance<T> != nullptr ? *per_thread_instance<T> : make_per_thread<T>();
}

}  // namespace strida::detail
