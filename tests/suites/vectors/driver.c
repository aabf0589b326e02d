/* Runs two builds of each case on the same inputs, and prints `.` if they agree and `X` if not.
   With BARE it is the whole program of an emulated machine. */
#include <stddef.h>
#include <stdint.h>

enum { BYTES = 1024, ROUNDS = 24 };
typedef void Function(void *a, void *b, void *c, void *out);
/* The inputs have lanes of `bits`, which is negative for floats. */
struct Case { Function *function; int64_t bits; };
extern const struct Case ours[], theirs[];
extern const int64_t ours_count;

#ifdef BARE
static void put_at(uint16_t port, char c) { __asm__ volatile("outb %0, %1" : : "a"(c), "d"(port)); }
static void put(char c) { put_at(0xE9, c); }
int main(void);
__attribute__((section(".text.unlikely"))) void _start(void) {
  main();
  for (const char *c = "Shutdown"; *c; c++) put_at(0x8900, *c);
}
void *memset(void *to, int byte, size_t count) {
  void *start = to;
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(byte) : "memory");
  return start;
}
void *memcpy(void *to, const void *from, size_t count) {
  void *start = to;
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
  return start;
}
#else
#include <unistd.h>
static void put(char c) { (void)!write(1, &c, 1); }
#endif

static uint64_t state = 1;
static uint64_t draw(void) {
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

static uint64_t integer(int bits) {
  uint64_t choice = draw(), near = choice >> 8 & 3;
  switch (choice & 7) {
  case 0: return near - 2;
  case 1: return (1ull << (bits - 1)) + near - 2;
  case 2: return (1ull << (choice >> 16) % bits) + near - 2;
  case 3: return (int64_t)draw() >> (choice >> 16 & 63);
  case 4: return (choice >> 16) % (bits + 2);
  default: return draw();
  }
}

/* The only NaN is the one that arithmetic makes, so the order of operands does not show. */
static double real(void) {
  static const double special[] = {0.0, -0.0, 0.5, -2.5, 3e9, __builtin_inf(), -__builtin_inf(), -__builtin_nan("")};
  uint64_t choice = draw();
  return choice & 3 ? (double)(int64_t)integer(choice & 4 ? 64 : 16) / (1 << (choice >> 8 & 7)) : special[choice >> 8 & 7];
}

typedef struct { _Alignas(64) uint64_t words[BYTES / 8]; } Buffer;
static Buffer inputs[6][ROUNDS][3], outputs[2];
static const int kinds[6] = {8, 16, 32, 64, -32, -64};

static void fill(Buffer *buffer, int bits) {
  for (int at = 0, size = (bits < 0 ? -bits : bits) / 8; at < BYTES; at += size) {
    union { uint64_t integer; float single; double real; uint8_t bytes[8]; } lane = {integer(8 * size)};
    if (bits == -32) lane.single = real();
    if (bits == -64) lane.real = real();
    for (int byte = 0; byte < size; byte++) ((uint8_t *)buffer)[at + byte] = lane.bytes[byte];
  }
}

static int agree(int64_t number) {
  int kind = 0;
  while (kinds[kind] != ours[number].bits) kind++;
  for (int round = 0; round < ROUNDS; round++) {
    Buffer *in = inputs[kind][round];
    for (int at = 0; at < BYTES / 8; at++) outputs[0].words[at] = outputs[1].words[at] = 0xA5A5A5A5A5A5A5A5;
    ours[number].function(in, in + (round % 8 != 0), in + 2, outputs);
    theirs[number].function(in, in + (round % 8 != 0), in + 2, outputs + 1);
    for (int at = 0; at < BYTES / 8; at++)
      if (outputs[0].words[at] != outputs[1].words[at]) return 0;
  }
  return 1;
}

int main(void) {
  for (int at = 0; at < 6 * ROUNDS * 3; at++) fill(&inputs[at % 6][at / 18][at / 6 % 3], kinds[at % 6]);
  put('[');
  for (int64_t number = 0; number < ours_count; number++) put(agree(number) ? '.' : 'X');
  put(']');
  return 0;
}
