// Printing tensors as NumPy's `print` does.
#include <algorithm>
#include <cmath>
#include <ostream>

#include <strida/strida.hpp>

#include "core/dtypes.hpp"
#include "core/text.hpp"
#include "io/number_format.hpp"

namespace strida {

using namespace detail;

namespace {

constexpr int64_t most_shown_in_full = 1000;
constexpr int64_t edge = 3;
constexpr size_t line_width = 75;
constexpr int usual_decimals = 8;
constexpr int all_decimals = 21;
constexpr int usual_stream_precision = 6;

template <class T>
std::vector<std::string> format_integers(const Tensor& values) {
  std::vector<std::string> words;
  for (const T value : values.to_vector<T>()) words.push_back(std::to_string(value));
  return words;
}

/// Each element as text, all of one width.
std::vector<std::string> format_elements(const Tensor& values, int decimals) {
  const DType dtype = real_type(values.dtype());
  std::vector<std::string> words;
  if (dtype == DType::Bool) {
    for (const bool value : values.to_vector<bool>()) words.emplace_back(value ? " True" : "False");
  } else if (is_integer(dtype)) {
    words = is_signed(dtype) ? format_integers<int64_t>(values) : format_integers<uint64_t>(values);
  } else {
    words = format_column(values.real().to_vector<double>(), dtype, false, decimals);
  }
  if (is_complex(values.dtype())) {
    std::vector<std::string> imaginary =
        format_column(values.imag().to_vector<double>(), dtype, true, decimals);
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] += imaginary[i].insert(imaginary[i].find_last_not_of(' ') + 1, "j");
    }
  }
  const size_t width = std::ranges::max_element(words, {}, &std::string::size)->size();
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

std::string format_scalar(const Tensor& value, int decimals) {
  const DType dtype = real_type(value.dtype());
  if (dtype == DType::Bool) return value.item<bool>() ? "True" : "False";
  if (is_integer(dtype)) return format_elements(value, 0)[0];
  const auto re = value.real().item<double>();
  if (!is_complex(value.dtype())) return format_alone(re, dtype, true, decimals);
  std::string im = format_alone(value.imag().item<double>(), dtype, false, decimals) + "j";
  if (re == 0 && !std::signbit(re)) return im;
  return text("(", format_alone(re, dtype, false, decimals), im[0] == '-' ? "" : "+", im, ")");
}

/// Lays out the words of an array, from which the middle of long axes may have been cut.
class Printer {
 public:
  Printer(const Shape& whole, const Tensor& shown, int decimals)
      : whole_(whole), shown_(shown.shape()), words_(format_elements(shown, decimals)) {}

  std::string print() {
    add_axis(0);
    return out_;
  }

 private:
  void add_axis(size_t axis) {
    const size_t inner_axes = shown_.size() - axis - 1;
    out_ += '[';
    for (int64_t i = 0; i < shown_[axis]; ++i) {
      const bool after_gap = i == edge && shown_[axis] < whole_[axis];
      if (inner_axes == 0) {
        if (after_gap) add_word("...", false);
        add_word(words_[next_++], i == 0);
        continue;
      }
      const std::string separator = std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
      if (after_gap) out_ += separator + "...";
      if (i > 0) out_ += separator;
      add_axis(axis + 1);
    }
    out_ += ']';
  }

  void add_word(const std::string& word, bool first) {
    const size_t column = out_.size() - (out_.rfind('\n') + 1);
    if (!first && column + 1 + word.size() + shown_.size() > line_width) {
      out_.erase(out_.find_last_not_of(' ') + 1);
      out_ += '\n' + std::string(shown_.size(), ' ');
    } else if (!first) {
      out_ += ' ';
    }
    out_ += word;
  }

  Shape whole_;
  Shape shown_;
  std::vector<std::string> words_;
  size_t next_ = 0;
  std::string out_;
};

}  // namespace

std::string to_string(const Expr& expr, const PrintOptions& options) {
  check_numeric("print", expr.dtype());
  if (options.precision.value_or(0) < 0)
    fail<Error>("print", "the precision ", *options.precision, " is negative");
  if (expr.size() == 0) return "[]";
  // Only the elements that are shown are computed, and brought to the host.
  Expr shown = expr;
  std::vector<Index> indices;
  for (const int64_t length : expr.shape()) {
    if (expr.size() > most_shown_in_full && length > 2 * edge) {
      indices.push_back(range(0, edge));
      const Expr head = shown(indices);
      indices.back() = range(-edge, none);
      shown = concat({head, shown(indices)}, std::ssize(indices) - 1);
      indices.pop_back();
    }
    indices.push_back(all_of_axis);
  }
  const Tensor values = eval(shown, {.device = Device()});
  const int decimals = std::min(
      options.precision.value_or(expr.rank() == 0 ? all_decimals : usual_decimals), all_decimals);
  return expr.rank() == 0 ? format_scalar(values, decimals)
                          : Printer(expr.shape(), values, decimals).print();
}

std::ostream& operator<<(std::ostream& out, const Expr& expr) {
  PrintOptions options;
  if (out.precision() != usual_stream_precision && out.precision() >= 0)
    options.precision = static_cast<int>(std::min<std::streamsize>(out.precision(), all_decimals));
  return out << to_string(expr, options);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << Expr(tensor); }

std::ostream& operator<<(std::ostream& out, const Selection& selection) {
  return out << Expr(selection);
}

}  // namespace strida
