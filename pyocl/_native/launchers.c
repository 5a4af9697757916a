/* Hands Python the functions of checked_launch.c and library_launch.c. */

static PyMethodDef launchers[] = {
    {"launch", (PyCFunction)(void (*)(void))checked_launch, METH_VARARGS | METH_KEYWORDS, NULL},
    {"relaunch", bound_launch, METH_NOARGS, "Enqueue the launch that was bound."},
    {"launch", (PyCFunction)(void (*)(void))library_launch, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"pack", (PyCFunction)(void (*)(void))library_pack, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"relaunch", library_relaunch, METH_NOARGS, NULL},
};

static PyObject *make_launcher(PyObject *which, PyObject *setup) {
    return PyCFunction_NewEx(&launchers[PyLong_AsLong(which)], setup, NULL);
}

/* CFFI cannot pass objects, so this takes the id of a list. It keeps the list's one item, and
 * appends the functions that make each kind of launcher from their arguments. */
static void pyocl_export_launchers(uintptr_t list_id) {
    static PyMethodDef maker = {"make_launcher", make_launcher, METH_VARARGS, NULL};
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *list = (PyObject *)list_id;
    library = PySequence_GetItem(list, 0);
    for (size_t at = 0; at < sizeof launchers / sizeof *launchers; at++) {
        PyObject *which = PyLong_FromSize_t(at);
        PyObject *function = which ? PyCFunction_NewEx(&maker, which, NULL) : NULL;
        if (function) PyList_Append(list, function);
        Py_XDECREF(function);
        Py_XDECREF(which);
    }
    PyGILState_Release(gil);
}
