/* Runs a planned call: by its script if it has one, and else in Python. */

/* A call that is rarer than this is not worth a script, nor the kernels that only scripts need. */
#define CALLS_BEFORE_RECORDING 2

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

/* Gives NULL and no error if a signal handler has computed the target, which is then unwritten. */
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
        case ADOPT:
            if (BLOCK_IN(call, command->slot) == store_target && !store_target->step) return NULL;
            adopt_memory(BLOCK_IN(call, command->slot), BLOCK_IN(call, command->other_slot));
            break;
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
            if (!result && !PyErr_Occurred()) result = PyObject_Call(function, arguments, keywords);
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

FUNCTION(forbid_replay) {
    if (active_recording) active_recording->is_valid = 0;
    Py_RETURN_NONE;
}

FUNCTION(is_recording) { return PyBool_FromLong(active_recording != NULL); }
