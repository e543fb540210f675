#include <strida/detail/flat.hpp>

#include <algorithm>
#include <cstring>

#include <strida/creation.hpp>

#include "api/compile/function.hpp"

namespace strida::detail {

void retain(const Attachment* attachment) noexcept { attachment->add_reference(); }
void release(const Attachment* attachment) noexcept {
  if (attachment != nullptr && attachment->drop_reference()) delete attachment;
}

// These are here so that users' files need not compile them.
Flat::Flat() = default;
Flat::Flat(const Flat& other) = default;
Flat::Flat(Flat&& other) noexcept = default;
Flat& Flat::operator=(const Flat& other) = default;
Flat& Flat::operator=(Flat&& other) noexcept = default;
Flat::~Flat() = default;

void Flat::add(const Tensor& tensor) {
  if (tensors.empty()) tensors.reserve(8);
  tensors.push_back(tensor);
}

void Flat::add(const Expr& value) {
  defer(tensors.size(), value);
  tensors.emplace_back();
}

void Flat::defer(size_t place, const Expr& value) {
  pending.push_back(value);
  pending_places.push_back(static_cast<int64_t>(place));
}

void Flat::drop_pending() {
  pending.clear();
  pending_places.clear();
}

void Flat::add(const Scalar& number) { scalars.push_back(number); }

void Flat::add_word(int64_t word) { words.push_back(word); }

void Flat::add_bytes(const void* bytes, size_t count) {
  for (size_t done = 0; done < count; done += sizeof(int64_t)) {
    add_word(0);
    std::memcpy(&words.back(), static_cast<const char*>(bytes) + done,
                std::min(sizeof(int64_t), count - done));
  }
}

void Flat::end_argument() { ends.push_back(end_of(*this)); }

void Flat::evaluate() {
  std::vector<Assignment> assignments;
  for (size_t i = 0; i < pending.size(); ++i) {
    Tensor& tensor = tensors[pending_places[i]];
    if (!assignments.empty() && pending[i].device() != assignments[0].target.device()) {
      tensor = pending[i];
    } else {
      tensor = empty_like(pending[i]);
      assignments.emplace_back(tensor, pending[i]);
    }
  }
  if (!assignments.empty()) assign(assignments);
  drop_pending();
}

std::vector<Expr> values_in(const Flat& flat) {
  std::vector<Expr> values(flat.tensors.size());
  for (size_t i = 0, next = 0; i < values.size(); ++i)
    values[i] = is_pending(flat, next, i) ? flat.pending[next++] : Expr(flat.tensors[i]);
  return values;
}

void append(Flat& flat, const Flat& more) {
  for (size_t i = 0; i < more.pending.size(); ++i)
    flat.defer(flat.tensors.size() + more.pending_places[i], more.pending[i]);
  for (const Tensor& tensor : more.tensors) flat.add(tensor);
  for (const Scalar& number : more.scalars) flat.add(number);
  for (const int64_t word : more.words) flat.add_word(word);
}

Flat part_of(const Flat& flat, Flat::Position first, Flat::Position last) {
  Flat part;
  for (; first.tensor < last.tensor; ++first.tensor) part.add(flat.tensors[first.tensor]);
  for (; first.scalar < last.scalar; ++first.scalar) part.add(flat.scalars[first.scalar]);
  for (; first.word < last.word; ++first.word) part.add_word(flat.words[first.word]);
  return part;
}

FlatReader::FlatReader(const Flat& flat, size_t argument)
    : flat_(flat), at_(argument == 0 ? Flat::Position{} : flat.ends[argument - 1]) {}

const Tensor& FlatReader::tensor() { return flat_.tensors[at_.tensor++]; }
const Scalar& FlatReader::scalar() { return flat_.scalars[at_.scalar++]; }
int64_t FlatReader::word() { return flat_.words[at_.word++]; }

void FlatReader::bytes(void* bytes, size_t count) {
  std::memcpy(bytes, &flat_.words[at_.word], count);
  at_.word += (count + sizeof(int64_t) - 1) / sizeof(int64_t);
}

}  // namespace strida::detail
