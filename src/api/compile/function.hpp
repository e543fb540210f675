// What `compile` has beyond its public header, for the loops and for a language binding.
#pragma once

#include <optional>
#include <string>

#include <strida/compile.hpp>

#include "core/counted.hpp"

namespace strida::detail {

struct Attachment : Counted {
  virtual ~Attachment() = default;
};

/// Whether `STRIDA_NO_COMPILE` asks for functions and loops to run as they are written.
bool is_compiling_off();

/// Tells the user that a function keeps being traced, given the argument that changes, if one does.
using Warn = Callback<std::optional<size_t>>;
Flat call(Function& function, Flat& arguments, Body body, Warn warn);
/// The warning's text, given that argument's name.
std::string retracing_message(const std::optional<std::string>& argument);

inline Flat::Position end_of(const Flat& flat) {
  return {flat.tensors.size(), flat.scalars.size(), flat.words.size()};
}
/// Whether there is a pending value of this number, and it stands at this place.
inline bool is_pending(const Flat& flat, size_t number, size_t place) {
  return number < flat.pending.size() && flat.pending_places[number] == static_cast<int64_t>(place);
}
/// Its tensors and its pending values, in order.
std::vector<Expr> values_in(const Flat& flat);
void append(Flat& flat, const Flat& more);
/// The leaves between two positions, of which none is pending.
Flat part_of(const Flat& flat, Flat::Position first, Flat::Position last);

/// What the body returns, computed.
Flat run_body(const Flat& arguments, Body body);

/// Traces some work, and runs it once.
Flat trace_and_run(Callback<Flat&> work);

/// Whether two tensors have the same elements in the same order.
bool are_the_same_view(const Tensor& a, const Tensor& b);

}  // namespace strida::detail
