// Taking the arguments and results of a user's function apart, and putting them together again. It
// is all that the templates of `compile` and the loops do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <strida/random.hpp>
#include <strida/tensor.hpp>

namespace strida::detail {

/// The leaves of some values, in order.
struct Flat {
  struct Position {
    std::size_t tensor, scalar, word;
  };

  Flat();
  Flat(const Flat& other);
  Flat(Flat&& other) noexcept;
  Flat& operator=(const Flat& other);
  Flat& operator=(Flat&& other) noexcept;
  ~Flat();

  void add(const Tensor& tensor);
  void add(const Expr& value);
  void add(const Scalar& number);
  void add_word(std::int64_t word);
  void add_bytes(const void* bytes, std::size_t count);
  void end_argument();
  /// Has a value stand for the tensor at a place, which must be past those of the pending ones.
  void defer(std::size_t place, const Expr& value);
  void drop_pending();
  /// Computes the pending values together, into new memory.
  void evaluate();

  std::vector<Tensor> tensors;
  /// Values whose places among the tensors are empty until `evaluate`. One vector of pairs would
  /// slow each user's build.
  std::vector<Expr> pending;
  IntList pending_places;
  SmallVector<Scalar, 2> scalars;
  IntList words;  ///< All that is static: the lengths of vectors, and plain values.
  SmallVector<Position, 8> ends;
  Ref<const Attachment> attachment;  ///< Whatever else a language binding needs to rebuild them.
};

class FlatReader {
 public:
  /// From the start of one argument.
  explicit FlatReader(const Flat& flat, std::size_t argument = 0);

  const Tensor& tensor();
  const Scalar& scalar();
  std::int64_t word();
  void bytes(void* bytes, std::size_t count);

 private:
  const Flat& flat_;
  Flat::Position at_;
};

/// Refers to a callable for the length of a call.
template <class... Arguments>
class Callback {
 public:
  template <class F>
  Callback(const F& f)
      : object_(&f), call_([](const void* object, Arguments... arguments) {
          (*static_cast<const F*>(object))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { call_(object_, arguments...); }

 private:
  const void* object_;
  void (*call_)(const void*, Arguments...);
};

/// How to compare and keep a static value that is more than its bytes.
struct StaticType {
  bool (*equal)(const void* a, const void* b);
  const void* (*copy)(const void* value);
  void (*destroy)(const void* value);
};

template <class T>
inline constexpr StaticType static_type = {
    [](const void* a, const void* b) -> bool {
      return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    },
    [](const void* value) -> const void* { return new T(*static_cast<const T*>(value)); },
    [](const void* value) { delete static_cast<const T*>(value); }};

/// A number that is the same only for equal values of one type.
std::int64_t intern(Function& function, const void* value, const StaticType& type);

template <class T>
concept Computed = std::is_same_v<T, Expr> || std::is_same_v<T, Selection>;
template <class T>
concept Text = std::is_same_v < std::decay_t<T>,
const char* > || std::is_same_v<std::decay_t<T>, char*>;
/// Its bytes are its value.
template <class T>
concept Plain = !Text<T> && !std::is_same_v<T, long double> && (Number<T> || std::is_scalar_v<T>);

/// How one type is taken apart. `Type` is what is put together again, with a `Tensor` for each
/// `Expr`. `read` takes from `like` what `write` could only compare; results, which have no such
/// parts, give none.
template <class T>
struct Tree {
  using Type = std::conditional_t<Computed<T>, Tensor, std::decay_t<const T>>;

  template <class... Interner>
  static void write(Flat& flat, const T& value, [[maybe_unused]] Interner&... function) {
    if constexpr (std::is_same_v<T, Tensor> || std::is_same_v<T, Scalar>) {
      flat.add(value);
    } else if constexpr (Computed<T>) {
      flat.add(Expr(value));
    } else if constexpr (std::is_same_v<T, random::Key>) {
      flat.add(value.seed());
    } else if constexpr (Plain<T>) {
      flat.add_bytes(&value, sizeof(value));
    } else {
      static_assert(sizeof...(Interner) == 1,
                    "A result or a carry is a Tensor, Expr, Scalar, Key or number, or a tuple, "
                    "array or vector of those");
      if constexpr (Text<T>) {
        Tree<std::string>::write(flat, value, function...);
      } else if constexpr (!std::is_empty_v<T>) {
        static_assert(
            requires { value == value ? 1 : 0; } && std::is_copy_constructible_v<T>,
            "A static argument needs == and a copy constructor, and may hold no tensor");
        flat.add_word(intern(function..., &value, static_type<T>));
      }
    }
  }

  template <class... Like>
  static Type read([[maybe_unused]] FlatReader& reader, [[maybe_unused]] const Like&... like) {
    if constexpr (std::is_same_v<Type, Tensor>) {
      return reader.tensor();
    } else if constexpr (std::is_same_v<T, Scalar> || std::is_same_v<T, random::Key>) {
      return T(reader.scalar());
    } else if constexpr (Plain<T>) {
      T value{};
      reader.bytes(&value, sizeof(value));
      return value;
    } else {
      if constexpr (!std::is_empty_v<T>) reader.word();
      return (like, ...);
    }
  }
};

template <class T>
using TreeOf = Tree<std::remove_cvref_t<T>>;
template <class T>
using Rebuilt = typename TreeOf<T>::Type;

template <class T>
struct Tree<std::vector<T>> {
  using Type = std::vector<Rebuilt<T>>;

  template <class... Interner>
  static void write(Flat& flat, const std::vector<T>& items, Interner&... function) {
    flat.add_word(static_cast<std::int64_t>(items.size()));
    for (const T& item : items) Tree<T>::write(flat, item, function...);
  }

  template <class... Like>
  static Type read(FlatReader& reader, const Like&... like) {
    Type items;
    for (auto count = static_cast<std::size_t>(reader.word()); items.size() < count;)
      items.push_back(Tree<T>::read(reader, like[items.size()]...));
    return items;
  }
};

template <class T>
struct RebuiltTuple;
template <template <class...> class Tuple, class... T>
struct RebuiltTuple<Tuple<T...>> {
  using Type = Tuple<Rebuilt<T>...>;
};
template <template <class, std::size_t> class Array, class T, std::size_t count>
struct RebuiltTuple<Array<T, count>> {
  using Type = Array<Rebuilt<T>, count>;
};

/// A tuple, a pair or an array.
template <class T>
concept TupleLike = !Number<T> && requires {
  typename std::tuple_size<T>::type;
};

template <TupleLike T>
struct Tree<T> {
  using Type = typename RebuiltTuple<T>::Type;
  using Positions = std::make_index_sequence<std::tuple_size_v<T>>;

  template <class... Interner>
  static void write(Flat& flat, const T& items, Interner&... function) {
    write_each(Positions(), flat, items, function...);
  }
  template <class... Like>
  static Type read(FlatReader& reader, const Like&... like) {
    return read_each(Positions(), reader, like...);
  }

 private:
  template <std::size_t i>
  using Item = TreeOf<std::tuple_element_t<i, T>>;

  template <std::size_t... i, class... Interner>
  static void write_each(std::index_sequence<i...> /*all*/, [[maybe_unused]] Flat& flat,
                         [[maybe_unused]] const T& items, Interner&... function) {
    (Item<i>::write(flat, get<i>(items), function...), ...);
  }
  template <std::size_t i, class... Like>
  static auto read_one(FlatReader& reader, const Like&... like) {
    return Item<i>::read(reader, get<i>(like)...);
  }
  template <std::size_t... i, class... Like>
  static Type read_each(std::index_sequence<i...> /*all*/, [[maybe_unused]] FlatReader& reader,
                        [[maybe_unused]] const Like&... like) {
    return Type{read_one<i>(reader, like...)...};
  }
};

template <class T>
Flat flat_of(const T& value) {
  Flat flat;
  Tree<T>::write(flat, value);
  return flat;
}

template <class T>
Rebuilt<T> rebuild(const Flat& flat) {
  FlatReader reader(flat);
  return TreeOf<T>::read(reader);
}

}  // namespace strida::detail
