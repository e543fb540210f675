// What the manual's examples leave out.
#pragma once

#undef NDEBUG
#include <cassert>
#include <cstdlib>
#include <iostream>
#include <type_traits>
#include <vector>

#include <strida/strida.hpp>

namespace st = strida;

/// Ends the program with the status of a skip where the device is missing.
inline st::Device best_or_skip() {
  try {
    return st::Device::best();
  } catch (const st::DeviceError& error) {
    std::clog << error.what() << "\n";
    std::exit(77);
  }
}

/// Runs a table's cell, and its kernels if it gives an expression.
template <class Cell>
void run(const Cell& cell) {
  if constexpr (std::is_same_v<decltype(cell()), st::Expr> ||
                std::is_same_v<decltype(cell()), st::Selection>) {
    st::eval(cell());
  } else {
    cell();
  }
}
