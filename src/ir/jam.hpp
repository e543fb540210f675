// Where it pays to unroll a kernel.
#pragma once

#include <optional>

#include "ir/kernel.hpp"

namespace strida::detail {

inline constexpr int64_t most_jammed_rows = 4;
/// How many weights one element may pack.
inline constexpr int64_t most_fields = 8;
inline constexpr int64_t most_stencil_taps = 81;

enum class JamFor : bool { Cores, Gpu };

/// Lets a reduction sweep a few rows at once: those of a short axis whose rows share costly work,
/// such as the components of a force. For a GPU, also for a long one whose rows all read the same
/// array; two rows may then be one, and store the same value twice.
void jam_rows(Kernel& kernel, JamFor device);

/// A core draws more from memory in a few streams than in one. So a large matrix that is weighed
/// and summed, as by a vector, is read at several of its rows at once.
void jam_streams(Kernel& kernel);

/// If the last axis is a concatenation of a few equal parts: a kernel whose every point does a
/// point of each, with no masks.
std::optional<Kernel> jam_parts(const Kernel& kernel, JamFor device);

/// If it may be a stencil, or reduces windows that overlap: the same as an element-wise kernel, in
/// which the loads of one tensor have one buffer.
std::optional<Kernel> as_stencil(const Kernel& kernel);

/// For what that gives, if it is a wide one: a kernel whose every point does several neighbouring
/// rows and columns, and loads once what they share.
std::optional<Kernel> jam_stencil(const Kernel& flat);

}  // namespace strida::detail
