/* Moves the chunks of a memory pool and counts them, each time in one step. See _runtime/pool.py. */

/* A tiny buffer costs the driver far more than its bytes, so their number is bounded too. */
#define MAX_IDLE_PER_CLASS 1024

typedef struct {
    PyObject_HEAD
    long long in_use, idle, peak, limit;
} pool_object;

typedef struct {
    PyObject_HEAD
    uint64_t address;
    long long nbytes, size, freed_at;
    char exposed;
} chunk_object;

/* Returns a borrowed reference, or NULL if the pool has never had this size class. */
static PyObject *free_list_of(pool_object *pool, long long size) {
    PyObject *free_lists = PyObject_GetAttr((PyObject *)pool, field._free_lists);
    PyObject *key = free_lists ? PyLong_FromLongLong(size) : NULL;
    PyObject *free_list = key ? PyDict_GetItem(free_lists, key) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(free_lists);
    return free_list;
}

static chunk_object *take_idle(pool_object *pool, PyObject *free_list, Py_ssize_t at) {
    chunk_object *chunk = (void *)Py_NewRef(PyList_GetItem(free_list, at));
    PyList_SetSlice(free_list, at, at + 1, NULL);
    pool->idle -= chunk->nbytes;
    return chunk;
}

static long long trim_to(pool_object *pool, long long keep) {
    PyObject *free_lists = PyObject_GetAttr((PyObject *)pool, field._free_lists), *free_list;
    long long freed = 0;
    while (free_lists && pool->idle > keep) {
        PyObject *oldest = NULL;
        long long earliest = LLONG_MAX;
        for (Py_ssize_t at = 0; PyDict_Next(free_lists, &at, NULL, &free_list);) {
            chunk_object *first = PyList_Size(free_list) ? (void *)PyList_GetItem(free_list, 0) : NULL;
            if (first && first->freed_at < earliest) earliest = first->freed_at, oldest = free_list;
        }
        if (!oldest) break;
        chunk_object *chunk = take_idle(pool, oldest, 0);
        freed += chunk->nbytes;
        Py_DECREF(chunk); /* other threads may run from here */
    }
    Py_XDECREF(free_lists);
    return freed;
}

FUNCTION(trim_pool) {
    long long keep = PyLong_AsLongLong(given[1]);
    long long freed = PyErr_Occurred() ? 0 : trim_to((void *)given[0], keep);
    return PyErr_Occurred() ? NULL : PyLong_FromLongLong(freed);
}

static void take_back(PyObject *to, PyObject *returned) {
    static long long returns;
    pool_object *pool = (void *)to;
    chunk_object *chunk = (void *)returned;
    pool->in_use -= chunk->nbytes;
    /* Held to the end, since its release lets other threads run. */
    PyObject *owner = PyObject_GetAttr(returned, field.owner);
    PyObject_SetAttr(returned, field.owner, Py_None);
    PyObject *free_list = free_list_of(pool, chunk->size);
    if (free_list && !chunk->exposed && chunk->nbytes <= pool->limit &&
        PyList_Size(free_list) < MAX_IDLE_PER_CLASS && !PyList_Append(free_list, returned)) {
        chunk->freed_at = ++returns;
        /* Going well below the limit makes this rare. */
        if ((pool->idle += chunk->nbytes) > pool->limit)
            trim_to(pool, pool->limit / 2 > chunk->nbytes ? pool->limit / 2 : chunk->nbytes);
    }
    Py_XDECREF(owner);
}

static void return_chunk(PyObject *token) {
    finalize(take_back, PyCapsule_GetPointer(token, NULL), PyCapsule_GetContext(token));
}

/* Without `fresh`, takes an idle chunk of the size class, or returns None if there is none. */
static PyObject *new_block(pool_object *pool, PyObject *owner, int64_t nbytes, long long size, PyObject *fresh) {
    block_object *block = NEW(Block);
    if (!block) return NULL;
    PyObject *free_list = fresh ? NULL : free_list_of(pool, size);
    if (!fresh && !(free_list && PyList_Size(free_list))) {
        Py_DECREF(block);
        return none_or_error();
    }
    chunk_object *chunk = fresh ? (void *)Py_NewRef(fresh) : take_idle(pool, free_list, PyList_Size(free_list) - 1);
    block->chunk = (PyObject *)chunk;
    block->address = chunk->address;
    block->nbytes = nbytes;
    if ((block->token = new_token(return_chunk, (PyObject *)pool, block->chunk))) {
        if ((pool->in_use += chunk->nbytes) > pool->peak) pool->peak = pool->in_use;
        PyObject_SetAttr(block->chunk, field.owner, owner);
        if (active_recording) record_allocation(block, size);
    }
    PyObject *listener = PyErr_Occurred() ? NULL : PyObject_GetAttr((PyObject *)pool, field._listener);
    if (listener && listener != Py_None) block->listener = PyObject_CallNoArgs(listener);
    Py_XDECREF(listener);
    if (PyErr_Occurred()) Py_CLEAR(block);
    return (PyObject *)block;
}

FUNCTION(assign_chunk) {
    int64_t nbytes = PyLong_AsLongLong(given[2]), size = PyLong_AsLongLong(given[3]);
    return new_block((void *)given[0], given[1], nbytes, size, count > 4 ? given[4] : NULL);
}

/* What `Stream.allocate` does, for a size class that is known. */
static PyObject *allocate_again(stream_object *stream, int64_t nbytes, long long size) {
    PyObject *pool = PyObject_GetAttr((PyObject *)stream, field.pool);
    PyObject *block = pool ? new_block((void *)pool, (PyObject *)stream, nbytes, size, NULL) : NULL;
    Py_XDECREF(pool);
    if (block != Py_None) return block;
    Py_DECREF(block);
    return PyObject_CallMethod((PyObject *)stream, "allocate", "L", (long long)nbytes);
}

static PyMemberDef pool_members[] = {
    {"_in_use", T_LONGLONG, offsetof(pool_object, in_use)}, {"_idle", T_LONGLONG, offsetof(pool_object, idle)},
    {"_peak", T_LONGLONG, offsetof(pool_object, peak)},     {"_limit", T_LONGLONG, offsetof(pool_object, limit)},
    {NULL}};
static PyMemberDef chunk_members[] = {
    {"address", T_ULONGLONG, offsetof(chunk_object, address)}, {"nbytes", T_LONGLONG, offsetof(chunk_object, nbytes)},
    {"size", T_LONGLONG, offsetof(chunk_object, size)},        {"exposed", T_BOOL, offsetof(chunk_object, exposed)},
    {NULL}};
static PyType_Slot pool_slots[] = {{Py_tp_members, pool_members}, {0}};
static PyType_Slot chunk_slots[] = {{Py_tp_members, chunk_members}, {0}};
