/* Writes the script of a planned call: what it allocates and launches, in terms of its slots. */

#define MAX_PACKED 8192

enum { ALLOCATE, RELEASE, LAUNCH, ADOPT, REDEFINE, RETURN_VIEW, RETURN_ARRAY, RETURN_CONTAINER };
enum { PATCH_ADDRESS, PATCH_WRITTEN_ADDRESS, PATCH_OFFSET, PATCH_SCALAR };

/* A launch is followed by its patches, and by its packed bytes in whole words. */
typedef struct {
    int64_t kind, slot, other_slot /* or a size class */, number, patches, words;
    void *object, *other_object;
} script_command;

typedef struct {
    int64_t kind, slot, place, number;
} script_patch;

struct recording {
    planned_call *call;
    char *bytes;
    size_t length, room;
    uint64_t enqueues;
    int is_valid;
    PyObject *kept; /* a list of the objects that the commands point to */
};

static void record_bytes(const void *bytes, size_t size) {
    recording *record = active_recording;
    if (record->length + size > record->room) {
        char *grown = PyMem_Realloc(record->bytes, 2 * (record->length + size));
        if (!grown) {
            record->is_valid = 0;
            return;
        }
        record->bytes = grown;
        record->room = 2 * (record->length + size);
    }
    memcpy(record->bytes + record->length, bytes, size);
    record->length += size;
}

static void keep(void *object) {
    if (object && PyList_Append(active_recording->kept, object)) active_recording->is_valid = 0, PyErr_Clear();
}

static void record_command(script_command command) {
    keep(command.object);
    if (command.kind != LAUNCH) keep(command.other_object);
    record_bytes(&command, sizeof command);
}

static int slot_of_block(block_object *block) {
    active_recording->is_valid &= block->mark.call == active_recording->call->serial;
    return active_recording->is_valid ? block->mark.slot : 0;
}

/* Sets `shift` to the view's distance from the slot's offset. */
static int slot_of_view(view_object *view, int64_t *shift) {
    planned_call *call = active_recording->call;
    int is_derived = view->mark.call == call->serial;
    int at = is_derived ? view->mark.slot : slot_of_block(view->block);
    /* A view that was put together from its parts may have taken its offset from any other. */
    if (!is_derived && at < call->slot_count && call->slots[at].has_offsets) active_recording->is_valid = 0;
    *shift = view->offset - (at < call->slot_count ? call->slots[at].offset : 0);
    return at;
}

static void record_allocation(block_object *block, long long size) {
    block->mark = add_slot(active_recording->call, NULL, 0);
    record_command((script_command){ALLOCATE, block->mark.slot, size, block->nbytes});
}

static void record_release(block_object *block) {
    if (block->mark.call == active_recording->call->serial)
        record_command((script_command){RELEASE, block->mark.slot});
}

static void record_adoption(block_object *block, block_object *memory) {
    int source = slot_of_block(memory);
    if (block->mark.call == active_recording->call->serial) {
        record_command((script_command){ADOPT, block->mark.slot, source});
    } else if (block->mark.call == ~active_recording->call->serial) {
        block->mark = memory->mark; /* the call has made it, so a replay needs only its memory */
        memory->mark.call = 0;
    } else {
        active_recording->is_valid = 0;
    }
}

static void record_definition(block_object *block, PyObject *step, view_object *source) {
    if (block->mark.call == ~active_recording->call->serial) return;
    script_command command = {REDEFINE, slot_of_block(block), .object = step, source->layout};
    command.other_slot = slot_of_view(source, &command.number);
    record_command(command);
}

static uint64_t mark_of_new_object(void) { return active_recording ? ~active_recording->call->serial : 0; }

static void record_launch(PyObject *setup, const char *packed, const char *title,
                          PyObject *const *values, uint64_t enqueues) {
    recording *record = active_recording;
    const planned_call *call = record->call;
    const pyocl_plan *plan = PyLong_AsVoidPtr(PyTuple_GetItem(setup, LIBRARY_PLAN));
    const char *roles = PyBytes_AsString(PyTuple_GetItem(setup, LIBRARY_ROLES));
    record->enqueues += enqueues;
    if (!(record->is_valid &= plan->packed_size <= MAX_PACKED)) return;
    size_t start = record->length, words = (plan->packed_size + 7) / 8;
    record_command((script_command){LAUNCH, .words = words, setup, (void *)title});

    uint64_t template[MAX_PACKED / 8];
    template[words - 1] = 0;
    memcpy(template, packed, plan->packed_size);
    int64_t patches = 0;
    for (size_t at = 0; at < plan->count; at += 1 + (roles[at] & TAKES_OFFSET), values++) {
        script_patch found[2] = {{.place = plan->arguments[at].offset}};
        int count = 0;
        if (IS_A(Scalar, *values)) {
            scalar_object *scalar = (void *)*values;
            found[0].kind = PATCH_SCALAR, found[0].slot = scalar->mark.slot, found[0].number = scalar->size;
            count = scalar->mark.call == call->serial;
            if (count) memset((char *)template + found[0].place, 0, scalar->size);
            else record->is_valid &= scalar->mark.call == ~call->serial;
        } else if (plan->arguments[at].check == PYOCL_POINTER && *values != Py_None) {
            view_object *view = IS_A(View, *values) ? (void *)*values : NULL;
            block_object *block = view ? view->block : (void *)*values;
            if (block->is_constant) {
                keep(block);
                continue;
            }
            int64_t shift = 0, from = view ? slot_of_view(view, &shift) : slot_of_block(block);
            found[0].kind = roles[at] & IS_WRITTEN ? PATCH_WRITTEN_ADDRESS : PATCH_ADDRESS;
            found[0].slot = from;
            /* Whether a write overlaps another operand is in the signature only for the target. */
            int first = slot_of_block(block);
            if (roles[at] & IS_WRITTEN && first < call->operand_count && block != store_target)
                record->is_valid &= !call->slots[first].is_aliased && !block->is_shared;
            if (roles[at] & TAKES_OFFSET)
                found[1] = (script_patch){PATCH_OFFSET, from, plan->arguments[at + 1].offset, shift};
            else if (from < call->slot_count && call->slots[from].offset)
                record->is_valid = 0;
            count = 1 + (roles[at] & TAKES_OFFSET);
            for (int i = 0; i < count; i++) memset((char *)template + found[i].place, 0, 8);
        }
        if (count) record_bytes(found, count * sizeof *found);
        patches += count;
    }
    record_bytes(template, 8 * words);
    if (record->is_valid) ((script_command *)(record->bytes + start))->patches = patches;
}

/* Returns 0 after an error. */
static int record_result(PyObject *result) {
    recording *record = active_recording;
    if (result == Py_None) return 1;
    int is_array = IS_A(Array, result);
    if (!(record->is_valid &= (is_array || IS_A(View, result)) && Py_REFCNT(result) == 1)) return 1;
    view_object *view = (void *)(is_array ? PyObject_GetAttr(result, name._view) : Py_NewRef(result));
    if (view && prepare_block(view->block, 0)) {
        script_command command = {is_array ? RETURN_ARRAY : RETURN_VIEW, .object = view->layout};
        if (is_array && PyObject_HasAttr(result, name._is_container))
            command.kind += truth_of(result, name._is_container);
        command.slot = slot_of_view(view, &command.number);
        record->is_valid &= !view->block->read_only && !view->is_read_only && !view->block->is_exposed &&
                            view->stream == record->call->stream;
        record_command(command);
    }
    Py_XDECREF((PyObject *)view);
    return !PyErr_Occurred();
}

/* What the plans hold for a signature. A script is trusted once two calls have recorded the same,
 * which rules out work that is done only once, and whatever a signal handler has added. */
enum { ENTRY_CALLS, ENTRY_OBJECTS, ENTRY_SCRIPT, ENTRY_KEPT }; /* drop_scripts_with() reads the last */
#define TRUSTED (-1)

static PyObject *call_and_record(planned_call *call, PyObject *function, PyObject *arguments,
                                 PyObject *keywords, PyObject *entry) {
    recording record = {call, .is_valid = 1, .kept = PyList_New(0)};
    if (!record.kept) return NULL;
    uint64_t enqueues = own_enqueue_count;
    active_recording = &record;
    PyObject *result = PyObject_Call(function, arguments, keywords);
    if (result && !record_result(result)) Py_CLEAR(result);
    active_recording = NULL;
    if (result && record.is_valid && call->is_plannable && own_enqueue_count - enqueues == record.enqueues) {
        PyObject *script = PyBytes_FromStringAndSize(record.bytes, record.length);
        PyObject *earlier = PyList_GetItem(entry, ENTRY_SCRIPT);
        if (!script) {
            Py_CLEAR(result);
        } else if (earlier != Py_None && PyObject_RichCompareBool(script, earlier, Py_EQ)) {
            PyList_SetItem(entry, ENTRY_CALLS, PyLong_FromLong(TRUSTED));
        } else if (PyLong_AsLong(PyList_GetItem(entry, ENTRY_CALLS)) != TRUSTED) {
            PyList_SetItem(entry, ENTRY_SCRIPT, Py_NewRef(script));
            PyList_SetItem(entry, ENTRY_KEPT, Py_NewRef(record.kept));
        }
        Py_XDECREF(script);
    }
    PyMem_Free(record.bytes);
    Py_DECREF(record.kept);
    return result;
}
