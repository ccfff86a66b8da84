/* The table of call sites. Only the main thread touches it. */
#include "profiler.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 4096
static struct site *buckets[BUCKETS];

struct site *site_of(const void *key, int line, const char *call)
{
    struct site **bucket = &buckets[((uintptr_t)key + line) % BUCKETS], *site;
    for (site = *bucket; site; site = site->same_bucket)
        if (site->key == key && site->line == line && site->call == call) return site;
    site = malloc(sizeof *site);
    if (!site) stop("the built-in profiler is out of memory.");
    *site = (struct site){
        .same_bucket = *bucket, .older = self.newest_site, .key = key, .call = call, .line = line
    };
    return *bucket = self.newest_site = site;
}

struct site *native_site(const void *caller, const char *call)
{
    struct site *site = site_of(caller, 0, call);
    if (!site->object) {
        /* One byte before the return address is inside the call instruction, so on the call's line. */
        const char *path = caller ? realpath(object_at((const char *)caller - 1, &site->offset), NULL) : NULL;
        site->object = path ? path : "";
        site->is_mpi4py = strstr(site->object, "/mpi4py/") != NULL;
    }
    return site;
}
