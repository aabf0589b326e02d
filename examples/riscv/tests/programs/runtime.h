#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

void show(const char *label, uint64_t value);
int64_t weigh(int count, ...);
__int128 spread(signed char a, unsigned short b, int c, unsigned d, long e, long f, long g, __int128 h, int i, __int128 j);
