#include "ir/strided.hpp"

namespace strida::detail {

Access add_strided_buffer(Kernel& kernel, Buffer buffer, const Layout& layout) {
  IndexExpr& offset = kernel.index_exprs.emplace_back();
  offset.range = reach(layout);
  kernel.extents.clear();
  for (size_t axis = 0; axis < layout.shape().size(); ++axis) {
    if (layout.shape()[axis] == 1) continue;
    kernel.extents.push_back(layout.shape()[axis]);
    offset.sum.axes.push_back(layout.strides()[axis]);
  }
  kernel.outer_rank = kernel.rank();
  kernel.buffers.push_back(buffer);
  return {static_cast<int>(kernel.buffers.size()) - 1,
          static_cast<int>(kernel.index_exprs.size()) - 1};
}

}  // namespace strida::detail
