/* Finding a CUPTI that fits the driver: the program's own, or else one from a Python environment or a toolkit. */
#include "cupti.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

enum { MAX_PATH = 4096, CUDA_11_8 = 18, CUDA_12_9_1 = 28, CUDA_13_0 = 130000, CUDA_14_0 = 140000 };

struct cupti cupti;
static bool has_declined;

function driver_function(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? function_in(driver, name) : NULL;
}

static bool is_known(void *library)
{
    function get_version = function_in(library, "cuptiGetVersion");
    uint32_t version = 0;
    if (get_version) get_version((word)&version);
    return (version >= CUDA_11_8 && version <= CUDA_12_9_1) || (version >= CUDA_13_0 && version < CUDA_14_0);
}

/* A driver serves CUPTI up to its own major version, which the library's name ends with. */
static bool fits_driver(const char *path)
{
    function get_version = driver_function("cuDriverGetVersion");
    int version = 0;
    if (get_version) get_version((word)&version);
    return !version || atoi(strrchr(path, 'o') + 2) <= version / 1000;
}

static bool try_library(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) return false;
    bool is_usable = is_known(library);
#define FIND(name) is_usable = is_usable && (cupti.name = function_in(library, "cupti" #name));
    CUPTI_FUNCTIONS(FIND)
    has_declined |= !is_usable;
    return is_usable;
}

/* `places` are patterns below the first `length` letters of `folder`. */
static bool try_below(const char *folder, size_t length, const char *places)
{
    char pattern[2 * MAX_PATH + 256], *end = pattern;
    if (!length || length > MAX_PATH) return false;
    for (size_t i = 0; i < length; *end++ = folder[i++])
        if (strchr("\\*?[]{},", folder[i])) *end++ = '\\';
    snprintf(end, 256, "/%s/libcupti.so.{1[2-9],11.8}", places);
    glob_t found;
    bool is_loaded = false;
    if (glob(pattern, GLOB_BRACE, NULL, &found)) return false;
    for (size_t i = 0; i < found.gl_pathc && !is_loaded; i++)
        if (fits_driver(found.gl_pathv[i])) is_loaded = try_library(found.gl_pathv[i]);
        else has_declined = true;
    globfree(&found);
    return is_loaded;
}

static bool try_beside(const char *file, const char *places)
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    return slash && try_below(file, slash - file, places);
}

static bool try_list(const char *folders, const char *places)
{
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':'))
        if (try_below(folders, length = strcspn(folders, ":"), places)) return true;
    return false;
}

struct search { const char *name, *path; };

static int has_name(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (strstr(object->dlpi_name, search->name)) search->path = object->dlpi_name;
    return search->path != NULL;
}

static const char *loaded_path(const char *name)
{
    struct search search = { name, NULL };
    dl_iterate_phdr(has_name, &search);
    return search.path;
}

#define IN_PREFIX "{lib/python3*/site-packages/nvidia/*/lib,extras/CUPTI/lib64,lib64,lib,targets/*/lib}"

static bool find_cupti(void)
{
    static const char *const prefixes[] = { "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDATOOLKIT_HOME", "CONDA_PREFIX" };
    static const char *const names[] = { "libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8" };
    const char *own = loaded_path("/libcupti");
    if (own) return try_library(own); /* two in one process would get in each other's way */
    if (try_beside(loaded_path("/libcudart"), "{.,../../cuda_cupti/lib,{..,../../..}/extras/CUPTI/lib64}")) return true;
    if (try_beside((const char *)getauxval(AT_EXECFN), "../lib/python3*/site-packages/nvidia/*/lib")) return true;
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (try_list(getenv(prefixes[i]), IN_PREFIX)) return true;
    if (try_list(getenv("LD_LIBRARY_PATH"), ".") || try_list(getenv("PATH"), "../" IN_PREFIX)) return true;
    for (size_t i = 0; i < COUNT(names); i++)
        if (fits_driver(names[i]) && try_library(names[i])) return true;
    return try_list(getenv("NVHPC_ROOT"), "cuda/*/extras/CUPTI/lib64")
        || try_list("/usr/local/cuda:/opt/cuda", IN_PREFIX);
}

const char *load_cupti(void)
{
    bool is_found = find_cupti();
    dlerror(); /* the program must not find our failures there */
    if (is_found) return NULL;
    return has_declined ? "the CUPTI that was found is newer than the driver, or not from CUDA 11.8 to 13: set "
                          "CUDA_HOME to a toolkit that fits"
                        : "CUPTI was not found: load the CUDA toolkit's module, or set CUDA_HOME";
}
