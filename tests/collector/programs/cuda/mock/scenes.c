/* `scenes NAME`, for the mock driver. */
#define _GNU_SOURCE
#include "mock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void upload(void) { cuMemcpyHtoD_v2(1000, 2000); }
static void solve(void) { cuLaunchKernel("_Z5relaxPf", 5000); }
static void exchange(void) { cuLaunchKernel("_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LLv", 1000); }

static void steps(void)
{
    for (int step = 0; step < 20; step++) {
        upload();
        solve();
        exchange();
        cuCtxSynchronize();
    }
}

/* NVTX's side of its handshake with a tool. */
static void *nvtx[6][16];

static int table_of(int module, void ****table, unsigned *size)
{
    static void **places[6][16];
    for (int id = 1; id < 16; id++) places[module][id] = &nvtx[module][id];
    *table = places[module];
    return *size = 16;
}

static const void *export_table(uint32_t id)
{
    static const struct { size_t size; void *table_of; } callbacks = { sizeof callbacks, table_of };
    return id == 1 ? &callbacks : NULL;
}

static void ranges(void)
{
    int (*initialise)(void *) = dlsym(dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_NOW), "InitializeInjectionNvtx2");
    initialise(export_table);
    int (*push)(const char *) = nvtx[1][9], (*pop)(void) = nvtx[1][11];
    char name[32];
    pop();
    for (int step = 0; step < 20; step++) {
        sprintf(name, "step %d", step);
        push(name);
        upload();
        push("solver");
        solve();
        pop();
        pop();
        exchange();
    }
    for (int i = 0; i < 5000; i++) sprintf(name, "%d tiles", i), push(name), cuCtxSynchronize(), pop();
}

static pthread_barrier_t turn;

static void *differentiate(void *unused)
{
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    usleep(100000); /* until the main thread waits */
    steps();
    pthread_barrier_wait(&turn);
    return unused;
}

static void backward(void)
{
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, differentiate, NULL);
    pthread_barrier_wait(&turn);
}

static void count_call(void *data, uint32_t domain, uint32_t id, const void *call) { puts("called"); }

static void profile_itself(void)
{
    int (*subscribe)(void **, void *, void *) = dlsym(RTLD_DEFAULT, "cuptiSubscribe");
    int (*enable)(uint32_t, void *, uint32_t, uint32_t) = dlsym(RTLD_DEFAULT, "cuptiEnableCallback");
    void *subscriber;
    if (subscribe(&subscriber, count_call, NULL) || enable(1, subscriber, 1, LAUNCH)) exit(1);
}

int main(int argc, char **argv)
{
#define IS(name) !strcmp(argv[1], name)
    if (IS("profiles_first")) profile_itself();
    if (cuInit(0)) return 1;
    if (IS("ranges")) ranges();
    else if (IS("backward")) backward();
    else if (IS("many")) for (int i = 0; i < 1000000; i++) cuLaunchKernel("tiny", 1);
    else steps();
    if (IS("profiles_later")) profile_itself(), solve();
    if (IS("forks") && !fork()) exit(0);
    if (IS("forks")) wait(NULL);
    if (IS("quits")) _exit(0);
    if (IS("is_stopped")) raise(SIGTERM);
}
