/* A library whose constructor waits for threads, while the loader's lock is held. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *announce(void *text)
{
    usleep(1000);
    fputs(text, stdout);
    return NULL;
}

__attribute__((constructor)) static void prepare(void)
{
    pthread_t thread;
    int sum = 0;
    pthread_create(&thread, NULL, announce, "ready ");
    pthread_join(thread, NULL);
#pragma omp parallel num_threads(3)
    {
#pragma omp barrier
#pragma omp task shared(sum)
#pragma omp critical
        sum++;
    }
    printf("%d\n", sum);
}
