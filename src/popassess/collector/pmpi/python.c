/* The line of Python behind a call from mpi4py, through the interpreter's stable C interface. */
#include "profiler.h"

#include <dlfcn.h>
#include <string.h>

#define PYTHON(result, name, parameters) ({ \
    static void *known; \
    (result(*) parameters)(known ? known : (known = dlsym(RTLD_DEFAULT, #name))); })

static const char *text_of(void *code, const char *attribute)
{
    void *value = PYTHON(void *, PyObject_GetAttrString, (void *, const char *))(code, attribute);
    const char *text = value ? PYTHON(const char *, PyUnicode_AsUTF8, (void *))(value) : NULL;
    if (!text) PYTHON(void, PyErr_Clear, (void))();
    return strdup(text ? text : "");
}

static struct site *site_in(void *frame, const char *call)
{
    void *code = PYTHON(void *, PyFrame_GetCode, (void *))(frame);
    struct site *site = site_of(code, PYTHON(int, PyFrame_GetLineNumber, (void *))(frame), call);
    if (site->object) {
        PYTHON(void, Py_DecRef, (void *))(code);
    } else { /* a new site keeps its reference, so that no other code gets this address */
        site->object = text_of(code, "co_filename");
        site->function = text_of(code, "co_name");
    }
    return site;
}

/* NULL when no Python code is running, as in the MPI_Finalize at the interpreter's exit. */
struct site *python_site(const char *call)
{
    if (!PYTHON(void *, PyFrame_GetCode, (void *)) || !PYTHON(int, Py_IsInitialized, (void))()) return NULL;
    int lock = PYTHON(int, PyGILState_Ensure, (void))();
    void *frame = PYTHON(void *, PyEval_GetFrame, (void))();
    struct site *site = frame ? site_in(frame, call) : NULL;
    PYTHON(void, PyGILState_Release, (int))(lock);
    return site;
}
