// Each thread has its own copy, in every access model.
#include <pthread.h>
#include <stdio.h>

_Thread_local int counter = 40;
static _Thread_local long zeros[100];
_Alignas(256) _Thread_local const char *name = "initial";
__attribute__((tls_model("initial-exec"))) _Thread_local short early = 9;
static pthread_key_t key;

static void at_thread_exit(void *value) { printf("leaving with %d\n", counter); }

static void *work(void *argument) {
    long step = (long)argument;
    printf("%d %ld %s %d %ld\n", counter, zeros[step], name, early, (long)&name % 256);
    counter += step;
    zeros[step] = early++;
    name = "changed";
    pthread_setspecific(key, &key);
    return &counter;
}

int main(void) {
    pthread_key_create(&key, at_thread_exit);
    void *own = work((void *)1), *other;
    for (long step = 1; step < 4; step++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, (void *)step);
        pthread_join(thread, &other);
        printf("%d\n", own == other);
    }
    work((void *)1);
}
