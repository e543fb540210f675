#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "program/signature.hpp"

namespace strida::detail {

/// Records a thread's work as a `Program`, for as long as it lives.
///
/// The function runs on placeholders. Those of its arguments have the real addresses, and those
/// that it allocates have addresses that no memory has, so views and tests for overlap work
/// unchanged.
class Tracer final : public Trace {
 public:
  Tracer(const Flat& arguments, const Signature& signature);

  /// What the function is to be called with.
  const Flat& placeholders() const { return placeholders_; }
  Program finish(Flat returned);

  Ref<const Storage> allocate(Backend& backend, Memory memory, int64_t bytes) override;
  void assign(Backend& backend, std::span<const Output> outputs) override;
  Scalar derive(ScalarRule rule, const char* operation, const Scalar& a, const Scalar& b) override;

  /// Real memory whose values, which have this hash, were written in the function's own text.
  void add_constant(const View& view, size_t content);
  /// Another library's memory, which the function has just wrapped. It may have made that for
  /// itself, and a replay would not make it again, so it must stay as it is.
  void add_import(const View& view);
  /// A statement with a pattern of its own, which has a functor or a region.
  void add_opaque(Backend& backend, Pattern pattern);

  /// The device of its statements, or before the first, that of its first argument. It may be null.
  Backend* likely_backend() const;
  /// Whether any statement has used a placeholder's buffer.
  bool is_used(const View& view) const;
  /// Whether a statement from this position on may write any of a view's elements, or with `reads`,
  /// use them at all.
  bool touches(size_t first, const View& view, bool reads) const;
  /// The same placeholder on another device.
  Ref<const View> moved_to(Backend& backend, const View& view) const;

  /// How many statements there are.
  size_t position() const { return program_.statements.size(); }
  /// Moves the statements from `first` on to an earlier position.
  void hoist(size_t first, size_t to);

  /// The statements and buffers of its lifetime are a loop's. Unless it is closed, its statements
  /// go with it.
  class Loop {
   public:
    /// With no count, it needs a `test`.
    Loop(Tracer& tracer, std::optional<int64_t> count);
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;
    ~Loop();

    size_t start() const { return start_; }
    void test(const View& flag);
    /// Lets a buffer that was made in it live on.
    void keep(const View& view);
    /// As `Statement::counter`.
    void count_in(const View& counter, int64_t first);
    void close();

   private:
    Tracer& tracer_;
    size_t start_;
    size_t first_buffer_;
    bool is_closed_ = false;
  };

  /// Holds back the statements of its lifetime for a transform. They are not planned, may write
  /// only to what is made meanwhile, and go with it.
  class Recording {
   public:
    Recording(Tracer& tracer, const char* operation);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

    std::span<const Statement> statements() const {
      return std::span(tracer_.program_.statements).subspan(statements_);
    }

   private:
    friend Tracer;
    Tracer& tracer_;
    const char* operation_;
    const Recording* outer_;
    size_t statements_, patterns_, locations_, buffers_;
  };

  bool is_recording() const { return recording_ != nullptr; }
  const Program& program() const { return program_; }
  /// How many loops are open.
  int depth() const { return depth_; }
  bool is_alive(const View& placeholder) const { return !is_gone_[placeholder.storage->buffer]; }
  /// A view of what a `Test` reads.
  Ref<const View> flag_at(Location location) const;
  /// Ends the life of the placeholders that were made from this buffer on.
  void retire(size_t first_buffer);

 private:
  int add_buffer(ProgramBuffer buffer);
  Ref<const Storage> make_placeholder(Backend& backend, Memory memory, int buffer,
                                      std::byte* origin, Interval bytes, bool writable) const;
  Location locate(const View& view);
  void add_statement(Statement statement, std::span<const View* const> inputs,
                     std::span<const View* const> targets);
  void note_written(const View& view, Location location);
  void use_device(Backend& backend);
  void check_imports() const;
  void check_own(const char* operation, const Scalar& number) const;

  Program program_;
  Flat placeholders_;
  std::vector<bool> is_gone_;  ///< For each buffer, whether it was made in a loop that has ended.
  std::vector<Scalar> slots_;  ///< Their values in this call.
  int64_t next_address_ = int64_t{1} << 60;
  int depth_ = 0;
  const Recording* recording_ = nullptr;
  GraphKey key_;
  PatternIndex patterns_;
  std::unordered_map<const Storage*, int> captures_;
  std::map<std::array<int64_t, 9>, Scalar> derived_;
  UseTrace scope_{this};
};

/// The thread's tracer, or null.
inline Tracer* active_tracer() { return static_cast<Tracer*>(active_trace); }

}  // namespace strida::detail
