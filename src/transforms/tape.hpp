// What a function did, kept so that a transform can do it again in another way.
//
// A transform records the function in the trace that is open, takes those statements out again, and
// plays them on fresh memory. What it plays is traced like any other work, so transforms compose,
// and the passes see a backward pass as they see any program.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "graph/op_def.hpp"
#include "program/tracer.hpp"

namespace strida::detail::transforms {

using ViewRef = Ref<const View>;
using Views = std::vector<ViewRef>;
using Entries = std::vector<Entry>;
/// A set of a tape's buffers.
using BufferSet = std::set<int>;

struct Write {
  ViewRef target;
  Expr value;
};

struct Rule;

struct Entry {
  enum class Type : std::uint8_t {
    Assign,      ///< All the writes at once.
    Functor,     ///< Its writes have no values.
    Repeat,      ///< The body, `count` times.
    While,       ///< The body, until the `Test` in it fails.
    Test,        ///< It reads its flag.
    Checkpoint,  ///< The body, which a gradient runs again.
    Custom,      ///< The body, whose gradient by what the entry reads is the rule's.
  };

  bool is_loop() const { return type == Type::Repeat || type == Type::While; }

  Type type;
  Views reads = {};
  std::vector<Write> writes = {};
  /// Nothing else writes its targets, so a derivative may read its values from there.
  bool is_kept = false;

  Entries body = {};
  int depth = 0;  ///< How many loops are open in its body.
  int64_t count = 0;
  /// The buffer that holds `first` and then each next number. No entry writes it.
  int counter = absent;
  int64_t first = 0;

  std::shared_ptr<const Pattern> functor = {};
  std::shared_ptr<const Rule> rule = {};
};

/// A `custom_vjp`'s. Its arguments, results, cotangents and gradients each have a buffer to itself.
struct Rule {
  Views results;
  Views cotangents;
  Entries backward = {};
  Views gradients = {};
};

/// Calls `visit(view, is_written)` for all that an entry touches, but for a rule's backward pass.
void for_each_view(const Entry& entry, const std::function<void(const View&, bool)>& visit);

/// An assignment, with the leaves that it reads.
Entry assignment_of(std::vector<Write> writes);
/// Adds an assignment to the open trace.
void emit(std::span<const Write> writes);
/// Takes what some work adds to the open trace.
Entries record(const char* operation, const std::function<void()>& work);
/// Adds a `Checkpoint` or a `Custom` to the open recording.
void add_region(Entry region);

inline Expr read(const ViewRef& view) { return Expr(make_leaf(*view)); }
inline ViewRef view_of(const Tensor& tensor) { return ViewRef::share(&tensor.view()); }
/// New row-major memory.
ViewRef fresh(Backend& backend, DType dtype, const Shape& shape);
/// Each in such memory of its own.
Views copies_of(const Values& values, Backend& backend);

class Tape {
 public:
  struct Buffer {
    int64_t bytes;
    Memory memory;
    int depth;  ///< As `ProgramBuffer::depth`.
    /// A view of all its bytes, which for preference is one that the function used.
    ViewRef whole = {};
    bool is_reinterpreted = false;  ///< Its views have parts of different dtypes.
    int writers = 0;
    int64_t widest = 1;  ///< The bytes of the largest element among its views.
  };

  /// Runs a function on row-major stand-ins for some tensors, of which there is at least one.
  /// `returned` gets what it returns, with each tensor in a buffer of its own.
  Tape(const char* name, const std::vector<Tensor>& tensors,
       const std::function<void(const std::vector<Tensor>&, Flat&)>& function);

  /// Which of its buffers a view has. It is `absent` for memory from outside, which it only reads.
  int buffer_of(const View& view) const;
  bool is_in(const BufferSet& set, const View& view) const { return set.contains(buffer_of(view)); }
  bool is_whole(const View& view) const;

  /// A view that stands for the derivative of another, and has the same `buffer_of`.
  ViewRef mirror(const View& view) const;
  bool is_mirror(const View& view) const;

  /// A new row-major buffer, for one entry to write.
  ViewRef add_buffer(DType dtype, const Shape& shape, int depth_made);

  const char* operation;
  Backend* backend;
  std::map<int, Buffer> buffers;
  Entries entries;
  Views arguments;
  Views results;
  Flat returned;
  bool has_functor = false;
  int depth;  ///< How many loops were open around it.

 private:
  void survey(const Entries& some);
  void note(const View& view, bool is_written);

  std::uint32_t trace_;
};

}  // namespace strida::detail::transforms
