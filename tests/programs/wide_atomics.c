// flags: -mcx16
// 128-bit atomics need no library on a CPU with `cmpxchg16b`.
#include <stdio.h>

typedef unsigned __int128 wide;
static wide shared = ((wide)1 << 64) - 1;

static void show(const char *name, wide value) { printf("%s %lx %lx\n", name, (long)(value >> 64), (long)value); }

#define EXERCISE                                                                                               \
    wide expected = 5;                                                                                         \
    show("add", __atomic_fetch_add(&shared, 3, __ATOMIC_SEQ_CST));                                             \
    show("failed", __atomic_compare_exchange_n(&shared, &expected, 9, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)); \
    show("found", expected);                                                                                   \
    show("done", __atomic_compare_exchange_n(&shared, &expected, -2, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));  \
    show("exchange", __atomic_exchange_n(&shared, (wide)7 << 70, __ATOMIC_ACQ_REL));                           \
    show("load", __atomic_load_n(&shared, __ATOMIC_ACQUIRE));                                                  \
    __atomic_store_n(&shared, ((wide)3 << 64) + 4, __ATOMIC_SEQ_CST);                                          \
    show("nand", __atomic_nand_fetch(&shared, 6, __ATOMIC_RELAXED));

__attribute__((target("avx"))) static void with_vectors(void) { EXERCISE }

int main(int count, char **arguments) {
    // A frame that is both realigned and dynamic keeps its objects by rbx, which the instruction also takes.
    _Alignas(64) volatile char aligned[64] = {1};
    volatile char dynamic[count];
    dynamic[0] = 2;
    EXERCISE
    with_vectors();
    return aligned[0] + dynamic[0] - 3;
}
