// Atomic operations that a dialect may lack, from its compare-and-exchange.
#define ADD_BY_EXCHANGE(F, I, U)                                                \
  DEVICE void add_atomically_##F(GLOBAL F* p, F x) {                            \
    for (U old = *(volatile GLOBAL U*)p;;) {                                    \
      const U found = exchange_if_##U((GLOBAL U*)p, old, (U)as_##I(as_##F((I)old) + x)); \
      if (found == old) return;                                                 \
      old = found;                                                              \
    }                                                                           \
  }

#define RAISE_BY_EXCHANGE(U)                                                    \
  DEVICE void raise_atomically(GLOBAL U* p, U x) {                              \
    for (U old = *(volatile GLOBAL U*)p; old < x;) {                            \
      const U found = exchange_if_##U(p, old, x);                               \
      old = found == old ? x : found;                                           \
    }                                                                           \
  }

