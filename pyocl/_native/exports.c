/* Hands Python the types and functions under arrays, and takes Python's. */

FUNCTION(connect_to) {
#define CONNECT(word) \
    if (!PyUnicode_CompareWithASCIIString(given[0], #word)) python.word = Py_NewRef(given[1]);
    CONNECTED(CONNECT)
    Py_RETURN_NONE;
}

static PyObject *export_type(PyObject *dict, const char *title, int size, int flags, PyType_Slot *slots) {
    PyType_Spec spec = {title, size, 0, Py_TPFLAGS_DEFAULT | flags, slots};
    PyObject *type = PyType_FromSpec(&spec);
    if (type) PyDict_SetItemString(dict, strchr(title, '.') + 1, type);
    return type;
}

static void export_arrays(PyObject *dict) {
    static PyMethodDef functions[] = {
        NAMED(connect_to), NAMED(array_of), NAMED(apply), NAMED(defer), NAMED(defer_shaped),
        NAMED(dependents), NAMED(forbid_replay),
        NAMED(flush_pending), NAMED(run), NAMED(is_recording), NAMED(run_fusing), NAMED(is_fusing),
        NAMED(trim_pool), NAMED(assign_chunk),
        {NULL}};
    export_functions(dict, functions, 0);
    const int base = Py_TPFLAGS_BASETYPE, collected = base | Py_TPFLAGS_HAVE_GC;
    python.Layout = export_type(dict, "_cffi.Layout", sizeof(layout_object), 0, layout_slots);
    python.Scalar = export_type(dict, "_cffi.Scalar", sizeof(scalar_object), 0, scalar_slots);
    python.Owner = export_type(dict, "_cffi.Owner", sizeof(owner_object), base, owner_slots);
    export_type(dict, "_cffi.Block", sizeof(block_object), collected, block_slots);
    export_type(dict, "_cffi.View", sizeof(view_object), collected, view_slots);
    export_type(dict, "_cffi.Pool", sizeof(pool_object), base, pool_slots);
    export_type(dict, "_cffi.Chunk", sizeof(chunk_object), base, chunk_slots);
    export_type(dict, "_cffi.Stream", sizeof(stream_object), base, stream_slots);
}
#undef FUNCTION
#undef METHOD
#undef NAMED
#undef NEW
