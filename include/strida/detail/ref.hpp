#pragma once

namespace strida::detail {

struct Attachment;
class DeviceEvent;
class Function;
struct Node;
class Queue;
struct Storage;
struct View;

// Counting is out of line, so that the public headers need neither the types nor <atomic>.
// `release` also takes null.
void retain(const DeviceEvent* event) noexcept;
void release(const DeviceEvent* event) noexcept;
void retain(const Attachment* attachment) noexcept;
void release(const Attachment* attachment) noexcept;
void retain(Function* function) noexcept;
void release(Function* function) noexcept;
void retain(Queue* queue) noexcept;
void release(Queue* queue) noexcept;
void retain(const Node* node) noexcept;
void release(const Node* node) noexcept;
void retain(const Storage* storage) noexcept;
void release(const Storage* storage) noexcept;
void retain(const View* view) noexcept;
void release(const View* view) noexcept;

/// Shared ownership of an object that counts its own references.
template <class T>
class Ref {
 public:
  Ref() = default;
  /// Takes over the reference that a new object starts with.
  explicit Ref(T* object) noexcept : object_(object) {}
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) retain(object_);
  }
  Ref(Ref&& other) noexcept : object_(other.detach()) {}
  Ref& operator=(Ref other) noexcept {
    T* previous = object_;
    object_ = other.object_;
    other.object_ = previous;
    return *this;
  }
  /// It leaves the test to `release` unless the answer is known, as after a move. A branch for each
  /// temporary made a user's file 2% slower to compile.
  ~Ref() {
    if (!__builtin_constant_p(object_ == nullptr) || object_ != nullptr) release(object_);
  }

  /// A new reference to an object that has an owner already.
  static Ref share(T* object) noexcept {
    retain(object);
    return Ref(object);
  }
  /// Gives up the reference without releasing it.
  T* detach() noexcept {
    T* object = object_;
    object_ = nullptr;
    return object;
  }
  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace strida::detail
