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
  pending.push_back({tensors.size(), value});
  tensors.emplace_back();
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
  for (const auto& [position, value] : pending) {
    if (!assignments.empty() && value.device() != assignments[0].target.device()) {
      tensors[position] = value;
    } else {
      tensors[position] = empty_like(value);
      assignments.emplace_back(tensors[position], value);
    }
  }
  if (!assignments.empty()) assign(assignments);
  pending.clear();
}

std::vector<Expr> values_in(const Flat& flat) {
  std::vector<Expr> values(flat.tensors.size());
  auto pending = flat.pending.begin();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = pending != flat.pending.end() && pending->position == i ? (pending++)->value
                                                                        : Expr(flat.tensors[i]);
  return values;
}

void append(Flat& flat, const Flat& more) {
  for (const auto& [position, value] : more.pending)
    flat.pending.push_back({flat.tensors.size() + position, value});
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
