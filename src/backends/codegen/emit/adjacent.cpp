#include "backends/codegen/emit/adjacent.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "backends/codegen/generate.hpp"

namespace strida::detail::codegen {
namespace {

/// All of an access but the constant of its offset.
std::vector<int64_t> line_of(const Kernel& kernel, const Access& access) {
  const AffineExpr& offset = kernel.offset_of(access);
  std::vector<int64_t> line(offset.axes.begin(), offset.axes.end());
  for (const AffineExpr::Term& term : offset.terms)
    line.insert(line.end(), {term.expr, term.coefficient});
  line.push_back(access.buffer);
  return line;
}

}  // namespace

bool starts_a_vector(const Kernel& kernel, const Access& access, int width) {
  const AffineExpr& offset = kernel.offset_of(access);
  const int size = size_of(kernel.dtype_of(access));
  const auto is_whole = [&](int64_t elements) { return elements % width == 0; };
  return std::ranges::all_of(offset.axes, is_whole) &&
         std::ranges::all_of(offset.terms, is_whole, &AffineExpr::Term::coefficient) &&
         (offset.constant % width * size + kernel.buffers[access.buffer].misalignment) %
                 (int64_t{width} * size) ==
             0;
}

std::vector<Adjacent> find_adjacent(const Kernel& kernel, std::span<const Access> accesses) {
  std::map<std::vector<int64_t>, std::map<int64_t, size_t>> lines;
  for (size_t i = 0; i < accesses.size(); ++i) {
    if (accesses[i].mask == absent)
      lines[line_of(kernel, accesses[i])].emplace(kernel.offset_of(accesses[i]).constant, i);
  }
  std::vector<Adjacent> all;
  for (const auto& [line, members] : lines) {
    for (auto next = members.begin(); next != members.end();) {
      const Access& first = accesses[next->second];
      const int size = size_of(kernel.dtype_of(first));
      Adjacent run;
      for (auto each = next; each != members.end() && std::ssize(run) * size < vector_bytes &&
                             each->first == next->first + std::ssize(run);
           ++each)
        run.push_back(each->second);
      auto width = static_cast<int>(std::bit_floor(run.size()));
      const bool may_shift = size < 4 && kernel.has_reduced_axes() && width == std::ssize(run);
      while (width > 1 && !may_shift && !starts_a_vector(kernel, first, width)) width /= 2;
      if (width * size < 4) width = 1;
      run.resize(width);
      std::advance(next, width);
      if (width > 1) all.push_back(std::move(run));
    }
  }
  return all;
}

}  // namespace strida::detail::codegen
