#include "runtime.h"

static volatile unsigned limit = 5000;
static unsigned char composite[5000];

static unsigned count_primes(void) {
  unsigned count = 0;
  for (unsigned n = 2; n < limit; n++) {
    if (composite[n]) continue;
    count++;
    for (unsigned multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
  }
  return count;
}

__attribute__((noinline)) static uint64_t interpret(const char *program) {
  uint64_t value = 1;
  for (;;) switch (*program++) {
    case 'a': value += 3; break;
    case 'b': value *= value; break;
    case 'c': value ^= value >> 7; break;
    case 'd': value -= 0x12345; break;
    case 'f': value = ~value; break;
    case 'z': value <<= 9; break;
    case 0: return value;
  }
}

__attribute__((noinline)) static uint64_t threaded(const char *program) {
  static void *const steps[] = {&&stop, &&twice, &&next};
  uint64_t value = 1;
  goto *steps[*program++];
twice: value *= 2; goto *steps[*program++];
next: value += 1; goto *steps[*program++];
stop: return value;
}

// The body is too long for a conditional branch to cross.
#define TEN(step) step step step step step step step step step step
static uint64_t long_loop(void) {
  uint64_t value = 0;
  for (unsigned turn = 0; turn < limit / 1000; turn++)
    if (turn != 2) { TEN(TEN(TEN(value = value * 33 + limit;))) }
  return value;
}

int main(void) {
  show("primes", count_primes());
  show("switch", interpret("abbcdfzqacbd"));
  show("computed goto", threaded("\1\2\1\1\2\2\1"));
  show("long branch", long_loop());
  return 0;
}
