#include "block_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "partition.hpp"
#include "transfer.hpp"

namespace strida::mpi::detail {
namespace {

/// It also keeps every count within an `int`.
constexpr int64_t most_bytes_in_a_slab = int64_t{64} << 20;

/// Cuts a box along its first axes until the pieces are small enough.
void cut(const Block& box, size_t axis, int64_t most, std::vector<Block>& slabs) {
  const int64_t size = Layout(box.shape).size();
  if (size == 0) return;
  if (size <= most) return slabs.push_back(box);
  const int64_t step = std::max<int64_t>(most / (size / box.shape[axis]), 1);
  for (int64_t done = 0; done < box.shape[axis]; done += step) {
    Block piece = box;
    piece.start[axis] += done;
    piece.shape[axis] = std::min(step, box.shape[axis] - done);
    cut(piece, axis + 1, most, slabs);
  }
}

/// The bytes of a box in a file, from its first.
class Pattern {
 public:
  Pattern(const FileArray& array, const Shape& box) {
    const Strides strides = Layout(array.shape).strides();
    const auto element = static_cast<int64_t>(element_size(array.dtype));
    size_t axis = box.size();
    int64_t run = 1;
    while (axis > 0 && strides[axis - 1] == run) run *= box[--axis];
    check(MPI_Type_contiguous(static_cast<int>(run * element), MPI_BYTE, &type_),
          "MPI_Type_contiguous");
    while (axis-- > 0) {
      MPI_Datatype inner = type_;
      check(MPI_Type_create_hvector(static_cast<int>(box[axis]), 1, strides[axis] * element, inner,
                                    &type_),
            "MPI_Type_create_hvector");
      MPI_Type_free(&inner);
    }
    check(MPI_Type_commit(&type_), "MPI_Type_commit");
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { MPI_Type_free(&type_); }

  MPI_Datatype get() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

/// A file's name for MPI-IO, which would take what precedes a colon for a kind of file system.
class PlainName {
 public:
  explicit PlainName(std::string path) : name_(std::move(path)) {}
  PlainName(const Communicator& ranks, const FileArray& array) : PlainName(array.path) {
    if (name_.find(':') == std::string::npos) return;
    ranks.together("MPI-IO", [&] {
      descriptor_ = ::open(array.path.c_str(), O_PATH | O_CLOEXEC);
      if (const int code = errno; descriptor_ < 0)
        throw IoError(array.subject + std::generic_category().message(code), code);
    });
    name_ = text("/proc/self/fd/", descriptor_);
  }
  PlainName(const PlainName&) = delete;
  PlainName& operator=(const PlainName&) = delete;
  ~PlainName() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  const std::string& get() const { return name_; }

 private:
  std::string name_;
  int descriptor_ = -1;
};

/// Every method is collective, and throws on all ranks or on none.
class OpenFile {
 public:
  OpenFile(const Communicator& ranks, const FileArray& array, bool is_writing)
      : ranks_(ranks), array_(array), name_(ranks, array), is_writing_(is_writing) {
#if defined(OPEN_MPI)
    // It puts the name, a suffix and the rank in a buffer of 256 bytes, and aborts if they
    // overflow.
    constexpr size_t longest_name = 236;
    if (name_.get().size() > longest_name) {
      throw IoError(
          text(array.subject, "Open MPI takes no path of more than ", longest_name, " bytes"));
    }
#endif
    const int mode = is_writing ? MPI_MODE_WRONLY : MPI_MODE_RDONLY;
    confirm(MPI_File_open(ranks.get(), name_.get().c_str(), mode, MPI_INFO_NULL, &file_));
    MPI_File_set_errhandler(file_, MPI_ERRORS_RETURN);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (file_ != MPI_FILE_NULL) MPI_File_close(&file_);
  }

  /// A rank with nothing left to move gives no box.
  void move(const Block* box, void* bytes) const {
    const auto element = static_cast<int64_t>(element_size(array_.dtype));
    std::optional<Pattern> pattern;
    int64_t offset = array_.data_offset;
    int count = 0;
    if (box != nullptr) {
      pattern.emplace(array_, box->shape);
      offset += Layout(array_.shape).offset_of(box->start) * element;
      count = static_cast<int>(Layout(box->shape).size() * element);
    }
    confirm(MPI_File_set_view(file_, offset, MPI_BYTE, pattern ? pattern->get() : MPI_BYTE,
                              "native", MPI_INFO_NULL));
    MPI_Status status;
    const int code = is_writing_ ? MPI_File_write_all(file_, bytes, count, MPI_BYTE, &status)
                                 : MPI_File_read_all(file_, bytes, count, MPI_BYTE, &status);
    int moved = count;
    if (code == MPI_SUCCESS && count > 0) MPI_Get_count(&status, MPI_BYTE, &moved);
    confirm(code == MPI_SUCCESS && moved != count ? MPI_ERR_IO : code);
  }

  void close() {
    if (is_writing_) confirm(MPI_File_sync(file_));
    confirm(MPI_File_close(&file_));
  }

 private:
  void confirm(int code) const {
    ranks_.together("MPI-IO", [&] {
      if (code != MPI_SUCCESS) throw IoError(array_.subject + describe_code(code));
    });
  }

  const Communicator& ranks_;
  const FileArray& array_;
  PlainName name_;
  bool is_writing_;
  MPI_File file_ = MPI_FILE_NULL;
};

void move_block(const Communicator& ranks, const FileArray& array, const Block& block,
                Device device, bool is_writing, const SlabAction& action) {
  const int64_t most = most_bytes_in_a_slab / static_cast<int64_t>(element_size(array.dtype));
  std::vector<Block> slabs;
  cut(block, 0, most, slabs);
  Tensor buffer;
  ranks.together("MPI-IO", [&] {
    buffer = host_buffer({std::min(most, Layout(block.shape).size())}, array.dtype, device);
  });
  OpenFile file(ranks, array, is_writing);
  const int64_t rounds = ranks.greatest(std::ssize(slabs));
  for (int64_t round = 0; round < rounds; ++round) {
    const Block* slab = round < std::ssize(slabs) ? &slabs[round] : nullptr;
    const auto act = [&] {
      if (slab == nullptr) return;
      action(*part_within(block, *slab),
             buffer(range(0, Layout(slab->shape).size())).reshape(slab->shape));
    };
    if (is_writing) ranks.together("MPI-IO", act);
    file.move(slab, buffer.data<void>());
    if (!is_writing) ranks.together("MPI-IO", act);
  }
  file.close();
}

}  // namespace

void read_block(const Communicator& ranks, const FileArray& array, const Block& block,
                Device device, const SlabAction& take) {
  move_block(ranks, array, block, device, false, take);
}

void write_block(const Communicator& ranks, const FileArray& array, const Block& block,
                 Device device, const SlabAction& fill) {
  move_block(ranks, array, block, device, true, fill);
}

}  // namespace strida::mpi::detail
