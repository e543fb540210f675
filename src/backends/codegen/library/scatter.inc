// Atomic operations that a dialect may lack, from its compare-and-exchange.
#define ADD_BY_EXCHANGE(F, I, U)                                                \
  DEVICE void add_atomically_##F(GLOBAL F* p, F x) {                            \
    for (U old = *(volatile GLOBAL U*)p;;) {                                    \
      const U found = exchange_if_##U((GLOBAL U*)p, old, (U)as_##I(as_##F((I)old) + x)); \
      if (found == old) return;                                                 \
      old = found;                                                              \
    }                                                                           \
  }

#ifdef raise_atomically
#define RAISE_BY_EXCHANGE(U)
#else
#define RAISE_BY_EXCHANGE(U)                                                    \
  DEVICE void raise_atomically(GLOBAL U* p, U x) {                              \
    for (U old = *(volatile GLOBAL U*)p; old < x;) {                            \
      const U found = exchange_if_##U(p, old, x);                               \
      old = found == old ? x : found;                                           \
    }                                                                           \
  }
#endif

// The word for a place in a hash table that is at most half full. A slot is the place plus 1, or 0
// if it is free, and then that word. The number of slots is a power of two.
#define FIND_ENTRY(U)                                                           \
  DEVICE GLOBAL U* find_entry(GLOBAL U* table, u64 slots, u64 place) {          \
    const U key = (U)(place + 1);                                               \
    for (u64 probe = place * 0x9e3779b97f4a7c15UL >> 32;; ++probe) {              \
      GLOBAL U* slot = table + 2 * (probe & (slots - 1));                        \
      U found = *(volatile GLOBAL U*)slot;                                      \
      if (found == 0) found = exchange_if_##U(slot, (U)0, key);                 \
      if (found == 0 || found == key) return slot + 1;                          \
    }                                                                           \
  }
