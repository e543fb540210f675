// Which of a tape's buffers depend on which. A buffer counts as a whole, and at all times.
#pragma once

#include "transforms/tape.hpp"

namespace strida::detail::transforms {

/// Those that have a derivative by the arguments, and give one to some of these results.
BufferSet differentiated(const Tape& tape, const Views& results);

/// Those whose values depend on any of the first.
BufferSet depending_on(const Tape& tape, BufferSet first);

/// Whether an entry writes to any of a set.
bool writes_to(const Tape& tape, const Entry& entry, const BufferSet& set);

/// The buffers that some entries write.
BufferSet written_by(const Tape& tape, const Entries& entries);

/// The buffers that some entries read in a way that has a derivative.
BufferSet sources_of(const Tape& tape, const Entries& entries);

}  // namespace strida::detail::transforms
