// `.npy` files. Rank 0 deals with the header and the name, and every rank with its own block.
#include <algorithm>
#include <filesystem>

#include "block_file.hpp"
#include "core/atomic_file.hpp"
#include "state.hpp"

namespace strida::mpi {

using detail::Communicator;
using detail::text;
using std::int64_t;

namespace {

IntList reversed(IntList list) {
  std::reverse(list.begin(), list.end());
  return list;
}

/// Mends what a file may hold and a tensor may not: the other byte order, or a bool above 1.
void make_native(const Tensor& buffer, bool is_big_endian) {
  const auto width = static_cast<int64_t>(buffer.real().element_size());
  const auto bytes = static_cast<int64_t>(buffer.size() * buffer.element_size());
  const Tensor numbers = wrap(buffer.data<void>(), DType::UInt8, Shape{bytes / width, width});
  if (is_big_endian) numbers.assign(numbers.flip(1));
  if (buffer.dtype() == DType::Bool) numbers.assign(numbers != 0);
}

}  // namespace

Sharded load(MPI_Comm communicator, const strida::detail::Path& path, const ShardOptions& options) {
  const Communicator ranks("load", communicator);
  IntList facts;
  Shape shape;
  ranks.agree("load", [&] {
    if (ranks.rank() == 0) {
      const NpyInfo info = describe_npy(path);
      facts = {static_cast<int>(info.dtype), static_cast<int>(info.order),
               info.is_big_endian ? 1 : 0, info.data_offset};
      shape = info.shape;
    }
    return text("'", path.text, "'");
  });
  facts = ranks.broadcast(facts, 0);
  const NpyInfo info = {static_cast<DType>(facts[0]), ranks.broadcast(shape, 0),
                        static_cast<Order>(facts[1]), facts[2] != 0, facts[3]};
  ShardOptions wanted = options;
  wanted.dtype = options.dtype.value_or(info.dtype);
  Sharded x(communicator, info.shape, wanted);

  // A column-major file holds the transpose, row-major.
  const bool by_columns = info.order == Order::ColMajor;
  const auto in_file = [&](const IntList& list) { return by_columns ? reversed(list) : list; };
  const Tensor local = by_columns ? x.local().transpose() : x.local();
  const detail::FileArray array = {path.text, text("load: cannot read '", path.text, "': "),
                                   info.data_offset, in_file(info.shape), info.dtype};
  detail::read_block(ranks, array, {in_file(x.block().start), local.shape()}, x.device(),
                     [&](const Block& slab, const Tensor& buffer) {
                       make_native(buffer, info.is_big_endian);
                       local(slab.indices()).copy_from(buffer.to({.dtype = x.dtype()}));
                     });
  return x;
}

void save(const strida::detail::Path& path, const Sharded& x) {
  const Communicator& ranks = x.state().communicator;
  const std::string subject = text("save: cannot write '", path.text.c_str(), "': ");
  std::string header;
  std::optional<strida::detail::AtomicFile> file;
  std::string temporary;
  ranks.agree("save", [&] {
    header = npy_header(x.dtype(), x.shape());
    if (ranks.rank() == 0) {
      file.emplace("save", path.text).write(header.data(), header.size());
      // Some MPIs hang or stay silent on a full disk.
      file->reserve(std::ssize(header) +
                    Layout(x.shape()).size() * static_cast<int64_t>(element_size(x.dtype())));
      temporary = std::filesystem::absolute(file->temporary());
    }
    return text("'", path.text, "'");
  });
  const detail::FileArray array = {ranks.broadcast(temporary, 0), subject, std::ssize(header),
                                   x.shape(), x.dtype()};
  detail::write_block(ranks, array, x.block(), x.device(),
                      [&](const Block& slab, const Tensor& buffer) {
                        buffer.copy_from(x.local()(slab.indices()));
                      });
  ranks.together("save", [&] {
    if (file) file->commit(false);
  });
}

}  // namespace strida::mpi
