#include "runtime/memory/write_log.hpp"

#include <algorithm>
#include <mutex>

#include "core/overlap_index.hpp"
#include "runtime/memory/view.hpp"

namespace strida::detail {
namespace {

/// This many of the latest stay, for the parts that may yet be taken of an old expression.
constexpr size_t kept_entries = 64;
/// A loop writes through the same few views, so these last entries are brought up to date in place.
constexpr size_t reused_entries = 8;

void mark(const View& view, uint64_t version, Interval bytes) {
  WriteLog::Reader& reader = view.reader;
  reader.overwritten_at = std::max(reader.overwritten_at, version);
  reader.overwritten = hull(reader.overwritten, bytes);
}

}  // namespace

void WriteLog::link(const View& view) {
  view.reader.next = first_reader_;
  if (first_reader_ != nullptr) first_reader_->reader.previous = &view;
  first_reader_ = &view;
  ++reader_count_;
  view.reader.is_listed.store(true, std::memory_order_release);
}

void WriteLog::add_reader(const View& view) {
  const std::lock_guard lock(busy_);
  if (!view.reader.is_listed.load(std::memory_order_relaxed)) link(view);
}

void WriteLog::add_part(const View& part, const View& whole) {
  const std::lock_guard lock(busy_);
  link(part);
  const Reader& marks = whole.reader;
  if (intersect(marks.overwritten, part.bytes)) mark(part, marks.overwritten_at, marks.overwritten);
}

void WriteLog::remove_reader(const View& view) {
  const std::lock_guard lock(busy_);
  const Reader& reader = view.reader;
  (reader.previous != nullptr ? reader.previous->reader.next : first_reader_) = reader.next;
  if (reader.next != nullptr) reader.next->reader.previous = reader.previous;
  --reader_count_;
}

void WriteLog::record(const View& written) {
  const std::lock_guard lock(busy_);
  const uint64_t version = version_.load(std::memory_order_relaxed) + 1;
  version_.store(version, std::memory_order_release);
  if (reader_count_ == 0) return;
  if (reader_count_ == 1 && first_reader_ == &written) return mark(written, version, written.bytes);

  const Footprint footprint = written.footprint();
  for (size_t age = 1; age <= std::min(entries_.size(), reused_entries); ++age) {
    Entry& entry = entries_[entries_.size() - age];
    if (entry.address == footprint.address && entry.element_size == footprint.element_size &&
        entry.layout == footprint.layout) {
      entry.version = version;
      return;
    }
  }
  entries_.push_back({version, footprint.address, footprint.element_size, footprint.layout});
  // Forgetting visits each reader, so it waits for as many entries.
  if (entries_.size() >= 2 * kept_entries + reader_count_) forget_oldest();
}

void WriteLog::forget_oldest() {
  const auto end = entries_.end() - kept_entries;
  std::vector<Footprint> footprints;
  for (auto entry = entries_.begin(); entry != end; ++entry)
    footprints.push_back(entry->footprint());
  const OverlapIndex index(std::move(footprints));
  for (const View* view = first_reader_; view != nullptr; view = view->reader.next) {
    for (const size_t i : index.overlapping(view->footprint()))
      mark(*view, entries_[i].version, byte_range(entries_[i].footprint()));
  }
  entries_.erase(entries_.begin(), end);
}

bool WriteLog::overwrote(const View& read, uint64_t since) const {
  const std::lock_guard lock(busy_);
  if (read.reader.overwritten_at > since) return true;
  // Whatever lies behind that many older entries was out of reach of reuse by then.
  size_t older = 0;
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && older < reused_entries;
       ++entry) {
    if (entry->version <= since) {
      ++older;
    } else if (may_overlap(read.footprint(), entry->footprint())) {
      return true;
    }
  }
  return false;
}

}  // namespace strida::detail
