// Loops whose addresses the optimizer rebuilds, and variables that must or must not leave the stack.
// flags: -fno-vectorize -fno-unroll-loops
#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

struct point { long x, y, z; };
static struct point points[50];
static long grid[20][13];
static jmp_buf again;

APART long backwards(const struct point *from, long count) {
  long sum = 0;
  for (long i = count - 1; i > 0; i -= 2) sum = sum * 3 + from[i].y - from[i - 1].z;
  return sum;
}

APART long strided(const long *from, long start, long count, long stride) {
  long sum = 0;
  for (long i = start; i != count; i++) sum = sum * 5 + from[i * stride + 2] + from[200 - i];
  return sum;
}

APART void columns(long width) {
  for (long column = 0; column < width; column++)
    for (long row = 1; row < 20; row++) grid[row][column] += grid[row - 1][width - column] + row;
}

// The store may change the factor, and the last load must not run when there are no turns.
APART void overlapping(long *to, const long *factor, const long *maybe, long count) {
  for (long i = 0; i < count; i++) to[i] += *factor + (maybe ? *maybe : 1);
}

APART int irreducible(int n) {
  int a = 1, b = 2;
  if (n & 1) goto second;
first:
  a += b;
second:
  b ^= a;
  if (--n > 0) goto first;
  return a * 1000 + b;
}

APART unsigned punned(float value, int flip) {
  union { float real; unsigned bits; } cell;
  cell.real = value;
  if (flip) cell.bits ^= 1u << 31;
  cell.real *= 2;
  return cell.bits;
}

APART int retries(void) {
  volatile int count = 0;
  int fixed = 40;
  if (setjmp(again) < 3) longjmp(again, ++count);
  return fixed + count;
}

APART int large_frames(int size) {
  _Alignas(128) char fixed[20000];
  char *grown = alloca(size);
  memset(fixed, 1, sizeof fixed), memset(grown, 2, size);
  printf("%d %d %d %d %d %d %d\n", fixed[0], fixed[19999], grown[0], grown[size - 1], (int)((long)fixed % 128), 6, 7);
  return grown[size / 2];
}

int main(void) {
  for (int i = 0; i < 50; i++) points[i] = (struct point){i, i * i, -i};
  for (int i = 0; i < 260; i++) grid[i / 13][i % 13] = i;
  columns(12);
  overlapping(grid[1], &grid[1][2], NULL, 8);
  printf("%ld %ld %ld %ld\n", backwards(points, 30), strided(grid[0], 3, 17, 11), grid[19][5], grid[1][7]);
  printf("%d %d %x %x %d\n", irreducible(7), irreducible(8), punned(1.5f, 0), punned(1.5f, 1), retries());
  return large_frames(70000) - 2;
}
