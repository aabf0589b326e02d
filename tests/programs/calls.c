// Variable arguments, aggregates by value, large and dynamic frames, and setjmp.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

struct Mixed { double real; int whole; };
struct Large { long words[9]; };

APART double sum(const char *kinds, ...) {
    va_list list;
    va_start(list, kinds);
    double total = 0;
    for (; *kinds; kinds++)
        total = total * 2 + (*kinds == 'i' ? va_arg(list, int) : *kinds == 'd' ? va_arg(list, double) : va_arg(list, long double));
    va_end(list);
    return total;
}

APART struct Mixed swap(struct Mixed mixed) { return (struct Mixed){mixed.whole, (int)mixed.real}; }

APART struct Large reverse(struct Large large, signed char bias) {
    struct Large result;
    for (int at = 0; at < 9; at++) result.words[at] = large.words[8 - at] + bias;
    return result;
}

APART __int128 widen(long a, unsigned __int128 b) { return a * b / 7 + (b >> 70); }

APART int frames(int size) {
    char dynamic[size], large[100000];
    memset(dynamic, 1, size);
    memset(large, 2, sizeof large);
    return dynamic[size - 1] + large[size] + (size > 1000 ? frames(size / 2) : 0);
}

static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

static jmp_buf place;
APART void leave(int depth) { depth ? leave(depth - 1) : longjmp(place, 5); }

int main(int argc, char **argv) {
    printf("%g\n", sum("idLiiiiiiddddddddL", 1, 2.0, 3.0L, 4, 5, 6, 7, 8, 9, 1., 2., 3., 4., 5., 6., 7., 8., 9.0L));
    struct Mixed mixed = swap((struct Mixed){2.5 * argc, -3});
    struct Large large = reverse((struct Large){{1, 2, 3, 4, 5, 6, 7, 8, argc}}, -2);
    printf("%g %d %ld %ld\n", mixed.real, mixed.whole, large.words[0], large.words[8]);
    __int128 wide = widen(-argc * 12345, (unsigned __int128)0xfedcba987654321 << 40);
    printf("%016lx%016lx %d %.6f\n", (long)(wide >> 64), (long)wide, frames(9000 * argc), pow(argc + 1, 0.5) + fmod(7, argc + 1));
    int numbers[] = {3, 9, argc, 7};
    qsort(numbers, 4, sizeof *numbers, descending);
    volatile int turns = 0;
    if (setjmp(place) + turns++ < 7) leave(3);
    printf("%d %d %d\n", numbers[0], numbers[3], turns);
}
