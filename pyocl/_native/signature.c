/* The signature of a planned call. _engines/base/scripts.py has the rules.
 *
 * A call's signature is all that its Python can depend on: layouts, which operands are the same,
 * the pending operations behind them, and plain values. Its slots are the rest: blocks, offsets and
 * scalars. */

#define MAX_WORDS 1536
#define MAX_SLOTS 512
#define MAX_OBJECTS 320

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
    add_word(call, (uint64_t)first << 32 | (uint64_t)at << 16 | relation << 8 |
                       view->is_read_only << 7 | view->offset % OFFSET_MODULUS);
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
