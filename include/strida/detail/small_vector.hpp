#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>

namespace strida::detail {

/// A vector of plain values that allocates nothing up to `Inline` elements.
template <class T, std::size_t Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {
    if constexpr (copies_whole_buffer) std::memset(buffer_, 0, sizeof(buffer_));
  }
  SmallVector(const SmallVector& other) : SmallVector() { copy(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) copy(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) grow(2 * static_cast<std::size_t>(capacity_));
    data_[size_++] = value;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void resize(std::size_t size, T value = {}) {
    if (size > capacity_) grow(size);
    for (std::size_t i = size_; i < size; ++i) data_[i] = value;
    size_ = static_cast<unsigned>(size);
  }

 private:
  /// A small fixed size compiles to a few moves, where a variable one is a call.
  static constexpr bool copies_whole_buffer = Inline * sizeof(T) <= 64;

  bool is_inline() const { return capacity_ == Inline; }
  T* buffer() { return reinterpret_cast<T*>(buffer_); }
  void release() {
    if (!is_inline()) ::operator delete(data_);
  }
  [[gnu::noinline]] void grow(std::size_t capacity) {
    T* larger = static_cast<T*>(::operator new(capacity * sizeof(T)));
    std::memcpy(larger, data_, size_ * sizeof(T));
    release();
    data_ = larger;
    capacity_ = static_cast<unsigned>(capacity);
  }
  void copy(const SmallVector& other) {
    if (copies_whole_buffer && other.size_ <= Inline) {
      std::memcpy(data_, other.data_, sizeof(buffer_));
    } else {
      if (other.size_ > capacity_) grow(other.size_);
      std::memcpy(data_, other.data_, other.size_ * sizeof(T));
    }
    size_ = other.size_;
  }
  void take(SmallVector& other) {
    const std::size_t used = other.is_inline() ? other.size_ * sizeof(T) : 0;
    std::memcpy(buffer_, other.buffer_, copies_whole_buffer ? sizeof(buffer_) : used);
    data_ = other.is_inline() ? buffer() : other.data_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.data_ = other.buffer();
    other.size_ = 0;
    other.capacity_ = Inline;
  }

  T* data_ = buffer();
  unsigned size_ = 0;
  unsigned capacity_ = Inline;
  alignas(T) unsigned char buffer_[Inline * sizeof(T)];
};

}  // namespace strida::detail
