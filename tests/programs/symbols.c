// Every kind of symbol and section.
// flags: -fcommon
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int tentative;
static char untouched[1 << 24];
_Alignas(4096) char aligned[3] = "ab";
const char *const names[] = {"zero", "one", "two", "one"};
const struct { int (*print)(const char *); const char *const *name; } table = {puts, &names[2]};
static const char with_zero[] = "in\0side";

__attribute__((weak)) int replaceable(void) { return 1; }
__attribute__((weak)) extern int missing(void), missing_data;
__attribute__((visibility("hidden"))) int hidden = 2;
__attribute__((visibility("protected"))) int protected_function(void) { return 3; }
extern int other_name(void) __attribute__((alias("protected_function")));
extern int hidden_too __attribute__((alias("hidden")));

static int chosen(int x) { return x + 4; }
static void *choose(void) { return chosen; }
int dispatched(int) __attribute__((ifunc("choose")));
int (*volatile dispatched_pointer)(int) = dispatched;

__attribute__((section("registry"), used, retain)) static const int entry = 5;
__attribute__((section(".text.rare"), noinline)) int in_own_section(int x) { return x * 6; }
__attribute__((section(".bss.own"))) int in_own_zeros;

__attribute__((constructor)) static void last(void) { puts("default constructor"); }
__attribute__((constructor(1000))) static void second(void) { puts("constructor 1000"); }
__attribute__((constructor(101))) static void first(void) { puts("constructor 101"); }
__attribute__((destructor(101))) static void very_end(void) { puts("destructor 101"); }
__attribute__((destructor)) static void end(void) { puts("default destructor"); }
static void at_exit(void) { puts("atexit"); }

__attribute__((noinline)) static int interpret(const char *code) {
    static const int distances[] = {&&stop - &&stop, &&twice - &&stop, &&more - &&stop};
    static void *const addresses[] = {&&stop, &&twice, &&more};
    int value = 1;
    goto *addresses[*code++ - '0'];
twice:
    value *= 2;
    goto *(&&stop + distances[*code++ - '0']);
more:
    value += 3;
    goto *addresses[*code++ - '0'];
stop:
    return value;
}

int main(int argc, char **argv) {
    atexit(at_exit);
    tentative += argc;
    untouched[argc << 20] = 7;
    in_own_zeros++;
    table.print(*table.name);
    printf("%d %d %s %d\n", tentative, untouched[argc * 1048576], aligned, (int)((size_t)aligned % 4096));
    printf("%s %s %s\n", names[argc], names[argc + 2] + 1, with_zero + 2 + argc);
    printf("%d %d %d\n", replaceable(), missing ? missing() : -1, &missing_data != NULL);
    printf("%d %d %d\n", hidden_too, other_name(), &hidden == &hidden_too);
    printf("%d %d %d %d\n", dispatched(1), dispatched_pointer(2), in_own_section(entry), in_own_zeros);
    printf("%d\n", interpret("211210"));
    fputs("through the C library's data\n", stdout);
}
