/* Threads with work of a known CPU time. usage: teams loop | tasks | chain | pthreads */
#include <omp.h>
#include <pthread.h>
#include <string.h>

#include "burn.h"

__attribute__((noinline)) void serial_part(void) { BURN(0.2); }
__attribute__((noinline)) void tile(int number) { BURN(0.2 * (number + 1)); }

__attribute__((noinline)) void sweep(void)
{
#pragma omp parallel for schedule(static, 1) num_threads(2)
    for (int number = 0; number < 2; number++) {
        tile(number);
        __asm__ volatile("");
    }
    __asm__ volatile("");
}

__attribute__((noinline)) void spawn_tasks(void)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        for (int task = 0; task < 2; task++) {
#pragma omp task
            {
                tile(task);
                __asm__ volatile("");
            }
        }
#pragma omp taskwait
    }
    __asm__ volatile("");
}

/* Each task waits for the next, and only the last one works. */
__attribute__((noinline)) void chain(int length)
{
    if (!length) return tile(0);
#pragma omp task if (length == 1)
    chain(length - 1);
#pragma omp taskwait
}

static void *worker(void *number)
{
    tile((long)number);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    if (!strcmp(argv[1], "pthreads")) {
        for (long i = 0; i < 2; i++) pthread_create(&threads[i], NULL, worker, (void *)i);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
        return 0;
    }
    if (!strcmp(argv[1], "chain")) {
#pragma omp parallel num_threads(2)
#pragma omp single
        chain(200);
        return 0;
    }
    serial_part();
    if (!strcmp(argv[1], "loop")) sweep();
    else spawn_tasks();
    return 0;
}
