/* As much of an interpreter as find_python looks at. Prints whether it was accepted.
 * Arguments: the version, the offset of an object's type, and the size of a code object. */
#include "python.h"

#include <stdio.h>
#include <stdlib.h>

word PyCode_Type[64], PyType_Type[64];
static const char *version;

const char *Py_GetVersion(void) { return version; }
void _PyEval_EvalFrameDefault(void) {}
word PyGILState_GetThisThreadState(void) { return 0; }
int Py_IsFinalizing(void) { return 0; }

int main(int count, char **arguments)
{
    if (count != 4) return 2;
    version = arguments[1];
    PyCode_Type[atoi(arguments[2]) / sizeof(word)] = (word)PyType_Type;
    PyCode_Type[4] = atoi(arguments[3]);
    find_python();
    puts(is_python_loop((word)_PyEval_EvalFrameDefault) ? "accepted" : "declined");
}
