#include "backends/codegen/schedule/sheet_code.hpp"

#include <algorithm>

namespace strida::detail::codegen {

void SheetCode::declare(bool asks_for_room) {
  const char* type = type_name(dtype());
  const int elements = lead() + sheet_.slots * sheet_.size;
  out_.line(asks_for_room ? "SHARED_PART(" : "SHARED_ARRAY(", type, ", ", own("room"), ", ",
            asks_for_room ? sheet_.first_byte : elements, ");");
  // It starts as far into a sector as its rows do in memory.
  out_.line("SHARED ", type, "* const ", own("sheet"), " = ", own("room"), " + ", lead(), ";");
  if (all_.in_flight == 0) {
    out_.line(words() == 0 ? type : "u32", " ", own("next"), "[",
              count_of(parts()[0]) + count_of(parts()[1]), "][", std::max(words(), 1), "];");
  }
  // The compiler would keep one array for all the planes of a long star in memory.
  for (int plane = 0; plane <= sheet_.reach.plane; ++plane) {
    out_.line(type, " ", held(plane), "[", all_.patch.count + sheet_.reach.row, "][",
              all_.patch.width + sheet_.reach.column, "] = {0};");
  }
  if (all_.uses_copy_engine()) {
    locate_plane();
  } else {
    locate_corner();
  }
  out_.line("int ", own("slot"), " = 0;");
  for (const auto& [value, tap] : sheet_.taps) {
    code_.rename(value, text(held(tap.plane), "[u + ", tap.row, "][k + ", tap.column, "]"));
  }
}

void SheetCode::load(int ahead) {
  each_element([&](const std::string& element) {
    const std::string first = memory("across", "down");
    if (all_.in_flight > 0) {
      out_.line("start_copy<", sheet_.width * size_of(dtype()),
                keeps_sectors() ? ", true" : ", false", ">(",
                shared_vector((sheet_.slots - ahead) % sheet_.slots), ", &", first, ");");
    } else if (words() == 0) {
      out_.line(element, "[0] = ", first, ";");
    } else {
      out_.line("load_words", words(), "(", element, ", &", first, ");");
    }
  });
  if (all_.warm_up == 0) return;
  out_.line(own("corner"), " += ", stride(strides_.size() - 3), ";");
  if (!all_.prefetches) return;
  const int line = std::min(128 / size_of(dtype()), all_.columns());
  const int lines = all_.columns() / line;
  out_.block(text("if (THREAD < ", lines * all_.rows(), ")"), [&] {
    const std::string first = memory(text("THREAD % ", lines, " * ", line),
                                     text("(THREAD / ", lines, " + ", sheet_.reach.row / 2, ")"));
    out_.line("PREFETCH(&", first, ");");
  });
}

void SheetCode::request(int ahead, const std::string& barrier) {
  const auto copy = [&](size_t window) {
    return text("copy_tile(", own("sheet"), " + ", slot_of((sheet_.slots - ahead) % sheet_.slots),
                " * ", sheet_.size, ", ", barrier, ", ", place_in(window), ");");
  };
  out_.line("const int ", own("plane"), " = ", own("newest"), " + ", ahead, ";");
  if (sheet_.windows.size() == 2) {
    out_.line("if ((u32)(", own("plane"),
              " - 1) >= ", out_.index(own("inner"), sheet_.windows[0].map.lengths[2]), ") ",
              copy(1));
  }
  out_.line(sheet_.windows.size() == 2 ? "else " : "", copy(0));
}

int SheetCode::requested_bytes() const {
  return sheet_.pitch * (all_.rows() + sheet_.reach.row) * size_of(dtype());
}

void SheetCode::share() {
  each_element([&](const std::string& element) {
    out_.unrolled("j", sheet_.width, [&] {
      out_.line(
          shared_vector(0), "[j] = ",
          words() == 0 ? element + "[0]" : text("get_", type_name(dtype()), "(", element, ", j)"),
          ";");
    });
  });
}

void SheetCode::read() {
  for (int point = 0; point < all_.points(); ++point) {
    out_.block(text("if (u * ", all_.patch.width, " + k == ", point, ")"), [&] {
      for (const auto& [place, need] : sheet_.needs) {
        if (need.first_point != point) continue;
        out_.line(held(need.last_plane, place), " = ", "(", own("sheet"), " + ",
                  slot_of(sheet_.reach.plane - need.last_plane), " * ", sheet_.size, " + row * ",
                  sheet_.pitch, " + column)[", place.first * sheet_.pitch + place.second, "];");
      }
    });
  }
}

void SheetCode::advance() {
  for (const auto& [place, need] : sheet_.needs) {
    for (int plane = need.first_plane; plane < need.last_plane; ++plane)
      out_.line(held(plane, place), " = ", held(plane + 1, place), ";");
  }
  out_.line(own("slot"), " = ", slot_of(sheet_.slots - 1), ";");
  if (all_.uses_copy_engine()) out_.line("++", own("newest"), ";");
}

void SheetCode::locate_corner() {
  const size_t rank = strides_.size();
  int64_t start = sheet_.corner - sheet_.offsets.low - all_.patch.head.constant;
  if (all_.warm_up > 0) start += (sheet_.reach.plane - all_.warm_up) * strides_[-3];
  std::string corner = out_.index(own("start"), start);
  for (size_t axis = 0; axis < rank; ++axis) {
    const bool is_marched = all_.warm_up > 0 && axis + 3 == rank;
    corner += text(" + first", axis, is_marched ? " * depth * " : " * ", stride(axis));
  }
  out_.line("ix ", own("corner"), " = ", corner, ";");
}

void SheetCode::locate_plane() {
  const size_t rank = strides_.size();
  out_.line("int ", own("newest"), " = ",
            rank < 3 ? "0" : text("first", rank - 3, all_.warm_up > 0 ? " * depth" : ""), " - ",
            all_.warm_up - sheet_.reach.plane, ";");
}

std::string SheetCode::place_in(size_t window) {
  auto [origin, map] = sheet_.windows[window];
  map.rows = all_.rows() + sheet_.reach.row;
  map.columns = sheet_.pitch;
  const size_t last = strides_.size() - 1;
  std::string place = text(out_.tile_map(text(own("map"), "_", window), sheet_.access.buffer, map),
                           ", first", last, " - ", origin.column, ", first", last - 1, " - ",
                           origin.row, ", ", own("plane"), " - ", origin.plane);
  for (size_t back = 3; back <= last; ++back) place += text(", first", last - back);
  return place;
}

std::string SheetCode::stride(size_t axis) {
  if (axis + 1 == strides_.size()) return "1";
  return out_.index(text(own("sheet"), "_a", axis), strides_[axis]);
}

std::string SheetCode::memory(const std::string& across, const std::string& down) {
  const Interval offsets = sheet_.offsets;
  const std::string span = out_.index(own("span"), offsets.high + 1 - sheet_.width - offsets.low);
  out_.line("const ix at = ", own("corner"), " + ", across, " + ", down, " * ",
            stride(strides_.size() - 2), ";");
  return text(code_.buffer(sheet_.access), "[(sx)(", out_.index(own("low"), offsets.low),
              " + (at < ", span, " ? at : ", span, "))]");
}

std::string SheetCode::shared_vector(int age) const {
  return text("(", own("sheet"), " + ", slot_of(age), " * ", sheet_.size, " + down * ",
              sheet_.pitch, " + across)");
}

std::string SheetCode::held(int plane, std::pair<int, int> place) const {
  return text(held(plane), "[", place.first, "][", place.second, "]");
}

std::string SheetCode::slot_of(int age) const {
  if (age == 0) return own("slot");
  return text("(", own("slot"), " + (", own("slot"), " < ", age, " ? ", sheet_.slots - age, " : ",
              -age, "))");
}

bool SheetCode::keeps_sectors() const {
  return sheet_.lead && sheet_.pitch * size_of(dtype()) % sector_bytes == 0;
}

std::array<SheetCode::Part, 2> SheetCode::parts() const {
  int first = sheet_.reach.row;
  int last = 0;
  for (const auto& [value, tap] : sheet_.taps) {
    if (tap.column == lead()) continue;
    first = std::min(first, tap.row);
    last = std::max(last, tap.row);
  }
  return {{{0, all_.rows() + sheet_.reach.row, all_.columns() / sheet_.width, false},
           {first, all_.rows() + last - first,
            static_cast<int>(ceil_div(sheet_.reach.column, sheet_.width)), true}}};
}

int SheetCode::count_of(const Part& part) const {
  return static_cast<int>(ceil_div(int64_t{part.rows} * part.vectors, all_.threads));
}

void SheetCode::each_element(const std::function<void(const std::string&)>& body) {
  int done = 0;
  for (const Part& part : parts()) {
    if (part.vectors == 0) continue;
    out_.unrolled("i", count_of(part), [&] {
      const bool repeats = all_.threads % part.vectors == 0;
      const std::string number = text("(THREAD + i * ", all_.threads, ")");
      out_.line("const int place = ", repeats ? "THREAD" : number, " % ", part.vectors, " * ",
                sheet_.width, ", down = ", part.first_row, " + ",
                repeats ? text("i * ", all_.threads / part.vectors, " + THREAD") : number, " / ",
                part.vectors, ";");
      out_.line(
          "const int across = place + ",
          part.is_edge ? text("(place < ", lead(), " ? 0 : ", all_.columns(), ")") : text(lead()),
          ";");
      out_.block(text("if (i < ", part.rows * part.vectors / all_.threads, " || down < ",
                      part.first_row + part.rows, ")"),
                 [&] { body(text(own("next"), "[", done, " + i]")); });
    });
    done += count_of(part);
  }
}

}  // namespace strida::detail::codegen
