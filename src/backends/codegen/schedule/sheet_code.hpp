#pragma once

#include <array>
#include <functional>

#include "backends/codegen/schedule/sheets.hpp"

namespace strida::detail::codegen {

/// Source for one sheet: its way from memory to shared memory, and from there to a patch.
class SheetCode {
 public:
  SheetCode(ScalarCode& code, const Sheets& all, size_t number)
      : code_(code),
        out_(code.out),
        all_(all),
        sheet_(all.sheets[number]),
        strides_(code.kernel.offset_of(sheet_.access).axes),
        number_(number) {}

  void declare(bool asks_for_room);

  /// Starts to read the next plane, which is so many after the newest.
  void load(int ahead);

  /// The same by the copy engine, at one thread's request.
  void request(int ahead, const std::string& barrier);
  int requested_bytes() const;

  void share();

  /// Reads what the present point is the first to need. Read any sooner, a wide stencil's values
  /// would not fit in registers.
  void read();

  void advance();

 private:
  std::string own(const char* name) const { return text(name, number_); }
  void locate_corner();
  void locate_plane();
  /// The map of a window, and the coordinates in it of the next plane's sheet.
  std::string place_in(size_t window);
  std::string stride(size_t axis);
  /// An element of the next plane. One that no point needs may lie outside the tensor, and any
  /// other then stands for it.
  std::string memory(const std::string& across, const std::string& down);
  std::string shared_vector(int age) const;
  std::string held(int plane) const { return text(own("held"), "_", plane); }
  std::string held(int plane, std::pair<int, int> place) const;
  /// Where the plane is that came so many before the newest.
  std::string slot_of(int age) const;

  int lead() const { return sheet_.lead.value_or(0); }
  /// A copy that bypasses the first-level cache fetches a sector twice, unless its two vectors
  /// fill one in shared memory too.
  bool keeps_sectors() const;
  DType dtype() const { return code_.kernel.dtype_of(sheet_.access); }
  /// In a vector that fills the sheet, or 0 if that goes by elements.
  int words() const { return sheet_.width == 1 ? 0 : sheet_.width * size_of(dtype()) / 4; }

  /// Some vectors from each of some rows.
  struct Part {
    int first_row;
    int rows;
    int vectors;
    bool is_edge;
  };

  /// As many columns as the tile has, from the start of a sector, and then the rest of each row
  /// that needs them.
  std::array<Part, 2> parts() const;
  /// For each thread.
  int count_of(const Part& part) const;

  /// A thread's share of a sheet.
  void each_element(const std::function<void(const std::string&)>& body);

  ScalarCode& code_;
  Writer& out_;
  const Sheets& all_;
  const Sheet& sheet_;
  const IntList& strides_;
  size_t number_;
};

}  // namespace strida::detail::codegen
