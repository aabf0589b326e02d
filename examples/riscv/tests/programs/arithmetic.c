#include "runtime.h"

static volatile uint64_t inputs[] = {0, 1, 7, 0x7F, 0x80, 0x7FF, 0x800, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF,
                                     0x123456789ABCDEF1, 0x7FFFFFFFFFFFFFFF, 0x8000000000000000, -2049, -1};
enum { COUNT = sizeof inputs / sizeof *inputs };

#define EACH(T, expression)                                                    \
  do {                                                                         \
    uint64_t hash = 0xCBF29CE484222325;                                        \
    for (int i = 0; i < COUNT * COUNT; i++) {                                  \
      T a = inputs[i / COUNT], b = inputs[i % COUNT];                          \
      hash = (hash ^ hash >> 29 ^ (uint64_t)(T)(expression)) * 0x100000001B3;  \
    }                                                                          \
    show(#T " " #expression, hash);                                            \
  } while (0)

#define ALL(T)                                                                 \
  EACH(T, ((uint64_t)a + b) * b - (a & b) + (a | 0x7F0) + (b ^ -2048));        \
  EACH(T, b == 0 || b == (T)-1 ? a / 7 + a % 10 : a / b ^ a % b);              \
  EACH(T, (a >> (b & (8 * sizeof a - 1))) ^ (uint64_t)a << (b & 7));           \
  EACH(T, (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a > 5) + 16 * (a >= b)); \
  EACH(T, a < b ? a : b);                                                      \
  EACH(T, __builtin_add_overflow(a, b, &a) ? ~a : a);                          \
  EACH(T, __builtin_mul_overflow(a, b, &a) ? ~a : a)

int main(void) {
  ALL(int8_t); ALL(uint8_t); ALL(int16_t); ALL(uint16_t);
  ALL(int32_t); ALL(uint32_t); ALL(int64_t); ALL(uint64_t);
  EACH(uint64_t, ((unsigned __int128)a * b + a) >> (b & 127));
  EACH(uint64_t, __builtin_popcountl(a) + (b ? __builtin_clzl(b) * __builtin_ctzl(b) : 0));
  EACH(uint64_t, __builtin_bswap64(a) + __builtin_rotateleft32(a, b));
  return 0;
}
