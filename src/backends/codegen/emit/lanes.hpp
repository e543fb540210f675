// Source for moving one thread's elements between memory and registers.
//
// A thread handles `count` vectors, numbered `u`, of `width` neighbours along one axis, numbered
// `k`. It fetches all of them before it computes any, so that many loads are in flight together.
#pragma once

#include <functional>
#include <span>

#include "backends/codegen/emit/scalar_code.hpp"

namespace strida::detail::codegen {

struct Lanes {
  int axis = absent;
  int width = 1;
  int count = 1;
  /// Some vector hangs over an end of the axis.
  bool ragged = false;
  /// If there is one, `u` is the coordinate along this short axis, such as an image's channels.
  int channel_axis = absent;
  /// Each line of vectors starts this far before its first element, modulo `width`, which lets the
  /// stores be aligned whatever the view. Only `constant` and `axes` are used.
  AffineExpr head = {};
  /// Neighbouring threads can trade bytes to store vectors that are not aligned.
  bool shuffles = false;
  /// Each vector is one point, whose own accesses may be joined into vectors.
  bool joins_adjacent = false;
  /// If not 0, a thread stores an element only if the sector that holds it starts among the first
  /// so many `place`s of its block. The threads of the next block compute the others again.
  int owned_places = 0;
};

/// How a thread reaches the elements of one vector.
enum class Form {
  Single,   ///< They are all the same element.
  Scalar,   ///< One at a time.
  Aligned,  ///< With vector instructions.
  Shifted,  ///< As aligned pieces, shifted into place.
};

Form form_of(const Kernel& kernel, const Analysis& analysis, const Lanes& lanes,
             const Access& access, bool is_store);

/// Whether an access holds each point's channels side by side.
bool is_interleaved(const Kernel& kernel, const Lanes& lanes, const Access& access);

class LaneCode {
 public:
  /// `locate` must declare, from `u`, the first lane's coordinates and whether the vector is
  /// `live`.
  LaneCode(ScalarCode& code, Lanes lanes, std::function<void()> locate);

  /// Reads the loads and positions among these instructions, and names them in terms of `u` and
  /// `k`.
  void fetch(std::span<const int> values);
  /// Reads them again into the same names. They are all loads with no mask.
  void refetch(std::span<const int> values);
  /// Asks that the memory of those loads be brought into the cache.
  void prefetch(std::span<const int> values);
  /// Writes `body` for each lane. It may use `inside`: whether the lane is a point of the kernel.
  void for_each_lane(const std::function<void()>& body);
  /// Writes `body` for each lane, and stores the values that it has named.
  void store(const std::function<void()>& body) { store(kernel_.stores, body); }
  void store(std::span<const Store> stores, const std::function<void()>& body);

  /// The present lane's coordinate along an axis.
  std::string coordinate(size_t axis) const;
  const Lanes& lanes() const { return lanes_; }

 private:
  void each_vector(const std::function<void()>& body);
  void each_lane(const std::function<void()>& body);
  Form form(int value) const;
  void declare_input(int value);
  void read_inputs(std::span<const int> inputs);
  void fetch_scalars(std::span<const int> values, bool single);
  std::vector<int> fetch_adjacent(std::span<const int> values);
  std::vector<const Store*> store_adjacent(std::span<const Store> stores);
  void draw_random_words(std::span<const int> values);
  std::string may_store(const Access& access);
  void fetch_words(std::span<const int> values);
  bool is_cut_short(int value) const;
  void fetch_cut_words(std::span<const int> values);
  void move_words(const Access& access, const std::string& words, bool is_store);
  std::string lane_in_words(const Access& access) const;
  int words_in_all(const Access& access) const;

  ScalarCode& code_;
  Writer& out_;
  const Kernel& kernel_;
  Lanes lanes_;
  std::function<void()> locate_;
};

}  // namespace strida::detail::codegen
