// Timing. These machines are noisy, so contestants take turns and each time is a median.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <strida/strida.hpp>

namespace bench {

namespace st = strida;

/// Several may have one name, as variants of one peer; the best of them counts.
struct Contestant {
  std::string name;
  /// Runs a number of times, waits, and gives the seconds that each took.
  std::function<double(int batch)> time;
};

/// A contestant that runs in this process.
Contestant in_process(std::string name, st::Device device, std::function<void()> run);

/// The median seconds of each contestant. Each timing follows a run of the same contestant, so that
/// none gains or loses by what another has left in the caches.
std::vector<double> race(const std::vector<Contestant>& contestants, int rounds, int batch);

/// A GPU's launches are queued back to back, so that the wait at the end is a small part.
inline int usual_batch(st::Device device) { return device.is_gpu() ? 20 : 1; }

/// The large copy that sets the floor.
class Floor {
 public:
  explicit Floor(st::Device device);

  Contestant contestant() const;
  /// Bytes read and written in a second, given the contestant's time.
  double rate(double seconds) const { return 8.0 * static_cast<double>(from_.size()) / seconds; }

 private:
  st::Tensor from_;
  st::Tensor to_;
};

double median(std::vector<double> values);
double geometric_mean(const std::vector<double>& values);

/// Says on the terminal what is being measured, on a line that the next output replaces.
void show_progress(const std::string& what);

}  // namespace bench
