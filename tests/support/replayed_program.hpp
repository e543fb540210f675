#pragma once

#include <string>

#include "support/random_program.hpp"

namespace reference {

/// Compiles a random program as a function, and calls it several times with new tensors. Each view
/// that it takes of an input is an argument of its own, or now and then a capture, so many overlap.
/// Gives where any memory then differs from the reference, with the story; empty if none does.
std::string compile_and_compare(unsigned seed, strida::Device device, std::ostream* echo);

}  // namespace reference
