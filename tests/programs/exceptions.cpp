// Catches, cleanups and filters, with inline functions and templates in comdat groups.
// flags: -std=c++14
#include <cstdio>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

struct Noisy {
    const char *name;
    ~Noisy() { std::printf("~%s\n", name); }
};
struct Base { virtual ~Base() {} int code = 7; };
struct Derived : Base {};

static Noisy global{"global"};
thread_local Noisy per_thread{"thread-local"};

template <class T> __attribute__((noinline)) void raise(T value) {
    Noisy guard{"raise"};
    throw value;
}

inline int dispatch(int kind) {
    static Noisy once{"function-local"};
    switch (kind) {
    case 0: raise(1); break;
    case 1: raise(Derived()); break;
    case 2: raise(std::runtime_error("standard")); break;
    case 3: raise(2.5); break;
    case 4: return std::string("abc").at(10);
    }
    return kind;
}

__attribute__((noinline)) void filtered(int kind) throw(int, Base) { dispatch(kind); }

int main() {
    for (int kind = 0; kind < 6; kind++) {
        long kept = kind * 1000L;
        try {
            Noisy guard{"try"};
            try {
                kept += dispatch(kind);
            } catch (int) {
                std::puts("again");
                throw;
            }
        } catch (int value) {
            kept += value;
        } catch (const Base &base) {
            kept += base.code;
        } catch (const std::exception &error) {
            kept += dynamic_cast<const std::out_of_range *>(&error) ? 100 : 200;
        } catch (...) {
            kept += 999;
        }
        std::printf("%ld\n", kept);
    }

    std::set_unexpected([] { throw 42; });
    for (int kind : {0, 3}) {
        try {
            filtered(kind);
        } catch (int value) {
            std::printf("filtered to %d\n", value);
        }
    }

    // `call_once` goes through a thread-local of the C++ library.
    std::once_flag flag;
    std::thread([&] { std::call_once(flag, [] { std::puts(per_thread.name); }); }).join();
}
