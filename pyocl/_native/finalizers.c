/* Clean-up that no signal handler can interrupt.
 *
 * Python runs a handler between any two bytecodes, and discards what it raises in a finalizer. So
 * finalizers are written here, or are composed here from other functions in C.
 * _core/base/finalizers.py describes each function. They trust their arguments. */

#define FIELDS(X) \
    X(address) X(kind) X(state) X(owners) X(ctype) X(release) X(wait_style) X(_enter) X(_exit) \
    X(owner) X(pool) X(_free_lists) X(_listener)
static struct { FIELDS(DECLARE) } field;

/* These three run no Python and keep the GIL, so that other threads see all of a change or none. */
static long long get_number(PyObject *object, PyObject *attribute) {
    PyObject *value = PyObject_GetAttr(object, attribute);
    long long number = value ? PyLong_AsLongLong(value) : 0;
    Py_XDECREF(value);
    return number;
}

static long long set_number(PyObject *object, PyObject *attribute, long long number) {
    PyObject *value = PyLong_FromLongLong(number);
    if (value) PyObject_SetAttr(object, attribute, value);
    Py_XDECREF(value);
    return number;
}

static long long add_number(PyObject *object, PyObject *attribute, long long amount) {
    return set_number(object, attribute, get_number(object, attribute) + amount);
}

static PyObject *none_or_error(void) {
    if (PyErr_Occurred()) return NULL;
    Py_RETURN_NONE;
}

/* Building blocks */

FUNCTION(add_to) {
    add_number(given[0], given[1], PyLong_AsLongLong(given[2]));
    return none_or_error();
}

FUNCTION(forget) {
    if (PyDict_GetItem(given[0], given[1]) == given[2]) PyDict_DelItem(given[0], given[1]);
    return none_or_error();
}

FUNCTION(call_each) {
    for (Py_ssize_t i = 0; i < PyList_Size(self) && !PyErr_Occurred(); i++)
        Py_DecRef(PyObject_CallNoArgs(PyList_GetItem(self, i)));
    return none_or_error();
}

FUNCTION(in_one_step) {
    static PyMethodDef method = METHOD("steps", call_each);
    return PyCFunction_NewEx(&method, given[0], NULL);
}

/* Calls `action(first, second)` from a destructor, and gives up the references to both. */
static void finalize(void (*action)(PyObject *, PyObject *), PyObject *first, PyObject *second) {
    if (!Py_IsInitialized()) return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    action(first, second);
    if (PyErr_Occurred()) PyErr_WriteUnraisable(first);
    Py_DECREF(first);
    Py_DECREF(second);
    PyErr_Restore(type, value, traceback);
}

static PyObject *new_token(PyCapsule_Destructor destructor, PyObject *first, PyObject *second) {
    PyObject *token = PyCapsule_New(first, NULL, destructor);
    if (!token) return NULL;
    Py_INCREF(first);
    Py_INCREF(second);
    PyCapsule_SetContext(token, second);
    return token;
}

static void call_first(PyObject *function, PyObject *kept) { Py_DecRef(PyObject_CallNoArgs(function)); }

static void drop_token(PyObject *token) {
    finalize(call_first, PyCapsule_GetPointer(token, NULL), PyCapsule_GetContext(token));
}

FUNCTION(on_drop) { return new_token(drop_token, given[0], count > 1 ? given[1] : Py_None); }

FUNCTION(enter_block) {
    PyObject *pair = PyObject_GetAttr(self, field._enter);
    PyObject *done = pair ? PyObject_CallNoArgs(PyTuple_GetItem(pair, 0)) : NULL;
    PyObject *result = done ? PySequence_GetItem(pair, 1) : NULL;
    Py_XDECREF(done);
    Py_XDECREF(pair);
    return result;
}

/* An error that is no interrupt comes every time, so the attempts are bounded. */
#define MAX_ATTEMPTS 8

FUNCTION(to_completion) {
    PyObject *result = PyObject_CallNoArgs(given[0]), *type, *value, *traceback;
    if (result) return result;
    PyErr_Fetch(&type, &value, &traceback);
    for (int attempt = 1; !result && attempt < MAX_ATTEMPTS; attempt++) {
        result = PyObject_CallNoArgs(given[0]);
        PyErr_Clear();
    }
    Py_XDECREF(result);
    PyErr_Restore(type, value, traceback);
    return NULL;
}

FUNCTION(exit_block) {
    PyObject *leave = PyObject_GetAttr(self, field._exit);
    if (leave) Py_DecRef(to_completion(NULL, &leave, 1));
    Py_XDECREF(leave);
    return none_or_error();
}

/* References */

/* What _core/base/release_queue.py hands over. */
static struct { PyObject *blockers, *postponed, *servers, *put_slow, *cheap, *cast; } releases;

FUNCTION(connect_releases) {
    for (Py_ssize_t i = 0; i < count; i++) Py_INCREF(((PyObject **)&releases)[i] = given[i]);
    Py_RETURN_NONE;
}

static void before_queue_release(uintptr_t queue, long wait_style) {
    Py_BEGIN_ALLOW_THREADS
    if (wait_style != PYOCL_IN_DRIVER) {
        note_dropped_queue(queue);
    } else {
        /* A synchronous driver's release stops at a cancelled command, and frees those before it. */
        int64_t outcome;
        do outcome = pyocl_finish(queue, PYOCL_BY_POLLING, 0.0, 0, 0);
        while (-PYOCL_CALL_FAILED < outcome && outcome < 0);
    }
    Py_END_ALLOW_THREADS
}

/* Takes the tuple of an object's kind, address and state. */
static void release_now_or_later(PyObject *request) {
    if (pyocl_is_frozen()) return;
    if (PySet_Size(releases.blockers)) {
        PyList_Append(releases.postponed, request);
        return;
    }
    PyObject *kind = PyTuple_GetItem(request, 0), *address = PyTuple_GetItem(request, 1);
    PyObject *state = PyTuple_GetItem(request, 2), *ctype = PyObject_GetAttr(kind, field.ctype);
    if (!ctype) return;
    uintptr_t object = PyLong_AsSize_t(address);
    int is_last = !get_number(state, field.owners);
    if (is_last && PyList_Size(releases.servers) && PySet_Contains(releases.cheap, ctype) == 0 &&
        releases_slowly(object)) {
        Py_DecRef(PyObject_CallFunctionObjArgs(releases.put_slow, request, NULL));
    } else {
        PyObject *wait_style = is_last ? PyObject_GetAttr(state, field.wait_style) : NULL;
        if (wait_style && wait_style != Py_None)
            before_queue_release(object, PyLong_AsLong(wait_style));
        Py_XDECREF(wait_style);
        PyObject *pointer = PyObject_CallFunctionObjArgs(releases.cast, ctype, address, NULL);
        if (pointer) Py_DecRef(PyObject_CallMethodObjArgs(kind, field.release, pointer, NULL));
        Py_XDECREF(pointer);
    }
    Py_DECREF(ctype);
}

FUNCTION(give_back) {
    release_now_or_later(given[0]);
    return none_or_error();
}

FUNCTION(resume_releases) {
    Py_ssize_t left;
    while ((left = PyList_Size(releases.postponed)) && !PySet_Size(releases.blockers)) {
        PyObject *request = PySequence_GetItem(releases.postponed, left - 1);
        PySequence_DelItem(releases.postponed, left - 1);
        release_now_or_later(request);
        Py_DECREF(request);
        if (PyErr_Occurred()) return NULL;
    }
    Py_RETURN_NONE;
}

FUNCTION(finalize_reference) {
    PyObject *address = PyObject_GetAttr(self, field.address);
    if (!address) { /* its constructor was interrupted */
        PyErr_Clear();
        Py_RETURN_NONE;
    }
    PyObject_SetAttr(self, field.address, Py_None);
    if (address != Py_None && Py_IsInitialized()) {
        PyObject *kind = PyObject_GetAttr(self, field.kind);
        PyObject *state = kind ? PyObject_GetAttr(self, field.state) : NULL;
        PyObject *release = state ? PyObject_GetAttr(kind, field.release) : NULL;
        PyObject *request = release ? PyTuple_Pack(3, kind, address, state) : NULL;
        if (request) add_number(state, field.owners, -1);
        if (request && release != Py_None) release_now_or_later(request);
        Py_XDECREF(request);
        Py_XDECREF(release);
        Py_XDECREF(state);
        Py_XDECREF(kind);
    }
    Py_DECREF(address);
    return none_or_error();
}

static void export_functions(PyObject *dict, PyMethodDef *each, int are_methods) {
    for (; each->ml_name; each++) {
        PyObject *made = are_methods ? PyDescr_NewMethod(&PyBaseObject_Type, each)
                                     : PyCFunction_NewEx(each, NULL, NULL);
        if (made) PyDict_SetItemString(dict, each->ml_name, made);
        Py_XDECREF(made);
    }
}

static void export_arrays(PyObject *dict);

/* CFFI cannot pass objects, so this takes the id of a dict, and puts the functions there. */
static void pyocl_export_finalizers(uintptr_t dict_id) {
    static PyMethodDef functions[] = {
        NAMED(add_to), NAMED(forget), NAMED(in_one_step), NAMED(on_drop), NAMED(to_completion),
        NAMED(connect_releases), NAMED(give_back), NAMED(resume_releases), {NULL},
    }, methods[] = {NAMED(enter_block), NAMED(exit_block), NAMED(finalize_reference), {NULL}};
    PyGILState_STATE gil = PyGILState_Ensure();
#define INTERN_FIELD(word) field.word = PyUnicode_InternFromString(#word);
#define INTERN_NAME(word) name.word = PyUnicode_InternFromString(#word);
    FIELDS(INTERN_FIELD)
    NAMES(INTERN_NAME)
    export_functions((PyObject *)dict_id, functions, 0);
    export_functions((PyObject *)dict_id, methods, 1);
    export_arrays((PyObject *)dict_id);
    PyGILState_Release(gil);
}
