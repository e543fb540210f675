// The passes, in the order in which `optimize` runs them. Each leaves what the program computes as
// it was, but for the order of sums.
#pragma once

#include "program/passes/outline.hpp"

namespace strida::detail::passes {

/// Lets a temporary have the buffer of an earlier one that the same kind of statement made, so that
/// the iterations of a written-out loop name the same memory.
void share_buffers(Outline& outline);

/// Makes a loop of each run of statements that differ only by steady offsets and by numbers.
void roll(Outline& outline);

/// Sets `Place::dies` and `Item::outliving` throughout.
void find_lifetimes(Outline& outline);

/// A loop of `fori_loop` or `scan` as it would be if it had been written out and rolled: what its
/// counter indexes are views that move.
std::optional<Item> without_counter(Outline& outline, const Item& loop);

/// Makes one assignment of a loop whose iterations do not depend on each other, or only add up.
/// Like `sweep` and `tile`, it gives whether it changed anything.
bool batch(Outline& outline, Item& loop, const Counts& counts);

/// Puts a loop inside one kernel, if each point depends only on its own past.
bool sweep(Outline& outline, Item& loop, const Counts& counts);

/// Forwards stores to loads, drops dead stores, and lets neighbours share a launch, wherever that
/// should be faster. With `to_one_target` it makes no assignment that has several.
void merge(Outline& outline, Block& block, const Counts& counts, bool to_one_target);

/// Runs several steps of a stencil on each tile.
bool tile(Outline& outline, Item& loop, const Counts& counts);

/// Lets the buffers of a loop's state change roles, in place of the copies that hand it on.
void rotate(Outline& outline, Block& block, const Counts& counts);

/// As `tile`, for each assignment of several kernels, such as a stencil of a stencil.
void tile_assignments(Outline& outline, Block& block, const Counts& counts);

/// Or makes one kernel of it, which computes the inner stencil again wherever the outer reads it.
void recompute(Outline& outline, Block& block, const Counts& counts);

/// Whether an assignment is several large element-wise kernels, with temporaries between them.
bool is_staged_stencil(const Outline& outline, const Item& item);

/// Makes one launch of each loop that has only small assignments; and of each run of such.
void join_loops(Outline& outline, Block& block, const Counts& counts);
void join(Outline& outline, Block& block, const Counts& counts);

/// Compiles into a kernel the numbers that are the same at all its launches, where the back end
/// gains from that. It works on the program that the outline has become.
void fix_numbers(Program& program);

/// Whether a statement's target is all of one of the function's own buffers.
bool fills_its_buffer(const Outline& outline, const Item& item, size_t place);

}  // namespace strida::detail::passes
