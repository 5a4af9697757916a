/* Plan once, then fill in addresses and scalars. _engines/base/scripts.py has the rules.
 *
 * A call's signature is all that its Python can depend on: layouts, which operands are the same,
 * the pending operations behind them, and plain values. Its slots are the rest: blocks, offsets and
 * scalars. A script is what a call allocated and launched, in terms of the slots. */

#define MAX_WORDS 1536
#define MAX_SLOTS 512
#define MAX_OBJECTS 320
#define MAX_PACKED 8192
/* A call that is rarer than this is not worth a script, nor the kernels that only scripts need. */
#define CALLS_BEFORE_RECORDING 2

/* A block with an offset, or a scalar. A block's first slot has the offset 0. */
typedef struct {
    PyObject *object;
    int64_t offset;
    int readers;      /* among this call's pending blocks */
    char has_offsets; /* whether the block has further slots */
    char is_aliased;  /* whether several views have the block */
} slot;

typedef struct {
    uint64_t serial;
    stream_object *stream;
    view_object *target;
    int is_plannable, has_pending, word_count, slot_count, operand_count, object_count;
    uint64_t words[MAX_WORDS];
    slot slots[MAX_SLOTS];
    PyObject *objects[MAX_OBJECTS]; /* those whose addresses are among the words */
} planned_call;

#define BLOCK_IN(call, at) ((block_object *)(call)->slots[at].object)

/* The signature */

static void add_word(planned_call *call, uint64_t word) {
    if (call->word_count < MAX_WORDS) call->words[call->word_count++] = word;
    else call->is_plannable = 0;
}

static void add_object(planned_call *call, PyObject *object) {
    add_word(call, (uint64_t)object);
    if (call->object_count == MAX_OBJECTS) call->is_plannable = 0;
    else if (object) call->objects[call->object_count++] = Py_NewRef(object);
}

/* Without `object`, the slot only stands for a block that a recording has seen allocated. */
static operand_mark add_slot(planned_call *call, void *object, int64_t offset) {
    if (call->slot_count == MAX_SLOTS) {
        call->is_plannable = 0;
        return (operand_mark){call->serial, 0};
    }
    call->slots[call->slot_count] = (slot){Py_XNewRef((PyObject *)object), offset};
    return (operand_mark){call->serial, call->slot_count++};
}

static void add_argument(planned_call *call, PyObject *value, int depth);

static void add_view(planned_call *call, view_object *view) {
    block_object *block = view->block;
    if (!call->stream) Py_INCREF(call->stream = view->stream);
    if (view->stream != call->stream || !view->layout->size) call->is_plannable = 0;
    int is_new = block->mark.call != call->serial;
    if (is_new) block->mark = add_slot(call, block, 0);
    int first = block->mark.slot, at = first;
    call->slots[first].is_aliased |= !is_new;
    while (at < call->slot_count && (BLOCK_IN(call, at) != block || call->slots[at].offset != view->offset))
        at++;
    if (at == call->slot_count) at = add_slot(call, block, view->offset).slot;
    call->slots[first].has_offsets |= at != first;
    view->mark = (operand_mark){call->serial, at};

    uint64_t relation = call->target ? relation_of(call->target, view) : 0;
    add_word(call, view->layout->serial);
    add_word(call, (uint64_t)first << 32 | (uint64_t)at << 16 | relation << 8 | view->offset % OFFSET_MODULUS);
    if (!is_new) return;
    add_object(call, block->step);
    if (!block->step) return;
    call->has_pending = 1;
    add_object(call, block->label);
    add_word(call, block->layout->serial);
    for (Py_ssize_t i = 0; call->is_plannable && i < PyTuple_Size(block->inputs); i++)
        add_argument(call, PyTuple_GetItem(block->inputs, i), 0);
    if (call->is_plannable) EACH_INPUT(input, block) call->slots[input->block->mark.slot].readers++;
}

static void add_argument(planned_call *call, PyObject *value, int depth) {
    add_word(call, (uint64_t)Py_TYPE(value));
    if (IS_A(View, value)) {
        add_view(call, (void *)value);
    } else if (IS_A(Scalar, value)) {
        scalar_object *scalar = (void *)value;
        if (scalar->mark.call != call->serial) scalar->mark = add_slot(call, scalar, 0);
        add_word(call, scalar->mark.slot);
    } else if (IS_A(Array, value)) {
        view_object *view = (void *)PyObject_GetAttr(value, name._view);
        if (view) add_view(call, view);
        else call->is_plannable = 0, PyErr_Clear();
        if (view && !view->layout->rank) add_word(call, PyObject_HasAttr(value, name._is_container) &&
                                                        truth_of(value, name._is_container));
        Py_XDECREF((PyObject *)view);
    } else if (is_integer(value)) {
        int overflows;
        add_word(call, PyLong_AsLongLongAndOverflow(value, &overflows));
        call->is_plannable &= !overflows;
    } else if (PyFloat_CheckExact(value)) {
        union { double number; uint64_t word; } bits = {PyFloat_AsDouble(value)};
        add_word(call, bits.word);
    } else if ((PyTuple_CheckExact(value) || PyList_CheckExact(value)) && depth < 3) {
        int is_tuple = PyTuple_CheckExact(value);
        Py_ssize_t length = is_tuple ? PyTuple_Size(value) : PyList_Size(value);
        add_word(call, length);
        for (Py_ssize_t i = 0; i < length && call->word_count < MAX_WORDS; i++)
            add_argument(call, (is_tuple ? PyTuple_GetItem : PyList_GetItem)(value, i), depth + 1);
    } else if (value == Py_None || value == Py_Ellipsis || PyBool_Check(value) ||
               PyUnicode_CheckExact(value) || PyType_Check(value) ||
               PyObject_TypeCheck(value, (PyTypeObject *)python.dtype_type)) {
        add_object(call, value);
    } else {
        call->is_plannable = 0;
    }
}

/* Runs no Python, so the signature is that of one moment. */
static void describe(planned_call *call, PyObject *function, PyObject *arguments, PyObject *keywords,
                     PyObject *operation) {
    static uint64_t serials;
    call->serial = ++serials;
    call->is_plannable = 1;
    call->has_pending = call->word_count = call->slot_count = call->object_count = 0;
    add_object(call, function);
    add_object(call, operation);
    add_word(call, fusing.is_on);
    add_argument(call, arguments, 0);
    PyObject *key, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &value);) {
        add_object(call, key);
        add_argument(call, value, 1);
    }
    for (int at = 0; at < call->slot_count; at++) {
        block_object *block = BLOCK_IN(call, at);
        if (IS_A(Scalar, (PyObject *)block) || call->slots[at].offset) continue;
        int is_read_elsewhere = block->step && block->readers > call->slots[at].readers;
        add_word(call, block->is_shared | block->is_exposed << 1 | (block->read_only != NULL) << 2 |
                           (block->views > 0) << 3 | is_read_elsewhere << 4 |
                           (block->step ? reuse_of(block) << 5 : 0));
    }
    call->operand_count = call->slot_count;
}

static void release_call(planned_call *call) {
    while (call->slot_count) Py_XDECREF(call->slots[--call->slot_count].object);
    while (call->object_count) Py_DECREF(call->objects[--call->object_count]);
}

/* Recording */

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
        record->is_valid &= !view->block->read_only && !view->block->is_exposed &&
                            view->stream == record->call->stream;
        record_command(command);
    }
    Py_XDECREF((PyObject *)view);
    return !PyErr_Occurred();
}

/* What the plans hold for a signature. A script is trusted once two calls have recorded the same,
 * which rules out work that is done only once, and whatever a signal handler has added. */
enum { ENTRY_CALLS, ENTRY_OBJECTS, ENTRY_SCRIPT, ENTRY_KEPT };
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

/* Replaying */

#define EACH_COMMAND(command, script) \
    for (const script_command *command = (void *)PyBytes_AsString(script), \
                              *end_ = (void *)((char *)command + PyBytes_Size(script)); \
         command < end_; command = (void *)((uint64_t *)(PATCHES_OF(command) + command->patches) + command->words))
#define PATCHES_OF(command) ((const script_patch *)(command + 1))

/* A script cannot compute what reads the operands that it writes, nor use a released kernel. */
static int can_replay(const planned_call *call, PyObject *script) {
    EACH_COMMAND(command, script) {
        if (command->kind == LAUNCH && !live_queue(command->object)) return 0;
        for (const script_patch *patch = PATCHES_OF(command); patch < PATCHES_OF(command) + command->patches; patch++) {
            if (patch->kind != PATCH_WRITTEN_ADDRESS || patch->slot >= call->operand_count) continue;
            const block_object *block = BLOCK_IN(call, patch->slot);
            if (block->readers && block != store_target) return 0;
        }
    }
    return 1;
}

static int replay_launch(planned_call *call, const script_command *command) {
    uint64_t words[MAX_PACKED / 8];
    const script_patch *patch = PATCHES_OF(command), *end = patch + command->patches;
    memcpy(words, end, 8 * command->words);
    for (; patch < end; patch++) {
        const slot *from = &call->slots[patch->slot];
        char *out = (char *)words + patch->place;
        if (patch->kind == PATCH_SCALAR) {
            memcpy(out, ((scalar_object *)from->object)->bytes, patch->number);
        } else {
            block_object *block = (void *)from->object;
            uint64_t word = patch->kind == PATCH_OFFSET ? (uint64_t)(from->offset + patch->number) : block->address;
            if (patch->kind == PATCH_WRITTEN_ADDRESS) note_write(block);
            memcpy(out, &word, sizeof word);
        }
    }
    PyObject *done = launch_packed(command->object, (char *)words, command->other_object);
    Py_XDECREF(done);
    return done != NULL;
}

static PyObject *view_in_slot(planned_call *call, int64_t at, void *layout, int64_t shift) {
    return (PyObject *)new_view(call->stream, BLOCK_IN(call, at), layout, call->slots[at].offset + shift, 1);
}

static PyObject *replay_script(planned_call *call, PyObject *script) {
    EACH_COMMAND(command, script) {
        PyObject *made;
        switch (command->kind) {
        case ALLOCATE:
            call->slots[call->slot_count] = (slot){allocate_again(call->stream, command->number, command->other_slot)};
            if (!call->slots[call->slot_count++].object) return NULL;
            break;
        case RELEASE: Py_CLEAR(call->slots[command->slot].object); break;
        case LAUNCH: if (!replay_launch(call, command)) return NULL; break;
        case ADOPT: adopt_memory(BLOCK_IN(call, command->slot), BLOCK_IN(call, command->other_slot)); break;
        case REDEFINE:
            if (!(made = view_in_slot(call, command->other_slot, command->other_object, command->number)))
                return NULL;
            define_from(BLOCK_IN(call, command->slot), command->object, (void *)made);
            Py_DECREF(made);
            if (PyErr_Occurred()) return NULL;
            break;
        default:
            made = view_in_slot(call, command->slot, command->object, command->number);
            if (command->kind == RETURN_VIEW || !(made = new_array(made))) return made;
            if (command->kind == RETURN_CONTAINER && PyObject_SetAttr(made, name._is_container, Py_True))
                Py_CLEAR(made);
            return made;
        }
    }
    Py_RETURN_NONE;
}

/* A call */

static PyObject *new_entry(planned_call *call, PyObject *plans, PyObject *key) {
    PyObject *objects = PyTuple_New(call->object_count);
    for (int i = 0; objects && i < call->object_count; i++) PyTuple_SetItem(objects, i, Py_NewRef(call->objects[i]));
    PyObject *entry = Py_BuildValue("[iNOO]", 0, objects, Py_None, Py_None);
    PyObject *kept = entry ? PyObject_CallMethodObjArgs(plans, name.add, key, entry, NULL) : NULL;
    Py_XDECREF(entry);
    return kept;
}

static PyObject *by_script(planned_call *call, PyObject *function, PyObject *arguments, PyObject *keywords) {
    PyObject *key = PyBytes_FromStringAndSize((char *)call->words, call->word_count * sizeof *call->words);
    PyObject *plans = key ? PyObject_GetAttr((PyObject *)call->stream, name.plans) : NULL;
    PyObject *entry = plans ? Py_XNewRef(PyDict_GetItem(plans, key)) : NULL, *result = NULL;
    if (plans && (entry || (entry = new_entry(call, plans, key)))) {
        long calls = PyLong_AsLong(PyList_GetItem(entry, ENTRY_CALLS));
        PyObject *script = PyList_GetItem(entry, ENTRY_SCRIPT);
        if (calls == TRUSTED && can_replay(call, script)) {
            result = replay_script(call, script);
        } else if (calls >= CALLS_BEFORE_RECORDING) {
            result = call_and_record(call, function, arguments, keywords, entry);
        } else {
            if (calls != TRUSTED) PyList_SetItem(entry, ENTRY_CALLS, PyLong_FromLong(calls + 1));
            result = PyObject_Call(function, arguments, keywords);
        }
    }
    Py_XDECREF(entry);
    Py_XDECREF(plans);
    Py_XDECREF(key);
    return result;
}

static stream_object *first_stream(PyObject *value, int depth) {
    if (IS_A(View, value)) return (void *)Py_NewRef((PyObject *)((view_object *)value)->stream);
    if (IS_A(Array, value)) return (void *)follow(PyObject_GetAttr(value, name._view), name.stream);
    stream_object *found = NULL;
    if (PyTuple_CheckExact(value) && depth < 2)
        for (Py_ssize_t i = 0; !found && !PyErr_Occurred() && i < PyTuple_Size(value); i++)
            found = first_stream(PyTuple_GetItem(value, i), depth + 1);
    return found;
}

/* Inside a recording, or a call that holds a lock, a call is part of that one. */
static THREAD_LOCAL int planning_depth;

static PyObject *run_described(planned_call *call, PyObject *function, PyObject *arguments, PyObject *keywords) {
    PyObject *operation = observe(&is_profiling) ? PyObject_CallNoArgs(python.running_operation) : NULL;
    if (PyErr_Occurred()) return NULL;
    describe(call, function, arguments, keywords, operation);
    int is_locked = call->has_pending && try_lock(call->stream, 0);
    if (call->has_pending && !is_locked) { /* all may have changed by the time that the lock is free */
        release_call(call);
        if ((is_locked = lock_stream(call->stream))) describe(call, function, arguments, keywords, operation);
    }
    Py_XDECREF(operation);
    if (!call->stream && call->is_plannable) call->stream = (void *)PyObject_CallNoArgs(python.current_stream);

    PyObject *result = NULL;
    if (!PyErr_Occurred()) {
        int is_checked = PyList_Size(PyTuple_GetItem(library, SLOW_PATH)) || pyocl_is_frozen();
        planning_depth += is_locked;
        result = call->is_plannable && !is_checked ? by_script(call, function, arguments, keywords)
                                                   : PyObject_Call(function, arguments, keywords);
        planning_depth -= is_locked;
    }
    for (int at = 0; result && at < call->operand_count; at++) {
        block_object *block = BLOCK_IN(call, at);
        if (!IS_A(Scalar, (PyObject *)block) && !call->slots[at].offset && reuse_of(block) < 2) block->uses++;
    }
    if (is_locked) unlock_stream(call->stream);
    release_call(call);
    Py_XDECREF((PyObject *)call->stream);
    return result;
}

static PyObject *run_planned(PyObject *function, PyObject *arguments, PyObject *keywords, view_object *target) {
    block_object *outer_target = store_target;
    store_target = target ? target->block : NULL;
    PyObject *result = NULL;
    if (active_recording || planning_depth) {
        /* The outer call's signature says nothing of how this target overlaps the operands. */
        if (active_recording && target && target->block->mark.call == active_recording->call->serial)
            active_recording->is_valid &= target->block->mark.slot >= active_recording->call->operand_count;
        stream_object *stream = first_stream(arguments, 0);
        if (!PyErr_Occurred() && (!stream || lock_stream(stream))) {
            result = PyObject_Call(function, arguments, keywords);
            if (stream) unlock_stream(stream);
        }
        Py_XDECREF((PyObject *)stream);
    } else {
        planned_call *call = PyMem_Malloc(sizeof *call); /* too large for a small thread's stack */
        if (call) {
            call->stream = NULL;
            call->target = target;
            result = run_described(call, function, arguments, keywords);
        }
        PyMem_Free(call);
        if (!call) PyErr_NoMemory();
    }
    store_target = outer_target;
    return result;
}

static int compute_views(PyObject *views) {
    PyObject *result = run_planned(python.compute, views, NULL, NULL);
    Py_XDECREF(result);
    return result != NULL;
}

FUNCTION(run) {
    return run_planned(given[0], given[1], given[2] == Py_None ? NULL : given[2], count > 3 ? (void *)given[3] : NULL);
}

FUNCTION(is_recording) { return PyBool_FromLong(active_recording != NULL); }
