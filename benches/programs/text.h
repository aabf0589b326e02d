// What the drivers share: reproducible text, and a checksum to print.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 33;
}

// Lines of words and numbers, in which some words are far more common than others.
static inline char *make_text(size_t size) {
  char *text = (char *)calloc(size + 32, 1);
  for (size_t at = 0; at < size;) {
    uint32_t word = next_random() % (1 + next_random() % (1 + next_random() % 6000));
    if (word % 13 == 5) at += sprintf(text + at, "%u.%u", word, next_random() % 100);
    else for (uint32_t rest = (word + 1) * 2654435761u >> word % 24; rest; rest /= 23) text[at++] = 'a' + rest % 23;
    text[at++] = next_random() % 12 ? ' ' : '\n';
  }
  text[size] = 0;
  return text;
}

static inline void print_checksum(const void *data, size_t size) {
  uint64_t sum = size;
  for (size_t at = 0; at < size; at += 7) sum = sum * 31 + ((const unsigned char *)data)[at];
  printf("%llx\n", (unsigned long long)sum);
}
