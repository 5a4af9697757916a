/* Layouts and views: making them, basic indexing, and overlap. See _engines/base/view.py. */

#define MAX_LAYOUTS 16384

typedef struct {
    int rank;
    int64_t extents[MAX_AXES], steps[MAX_AXES];
} axes;

static PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (number) PyTuple_SetItem(tuple, i, number);
        else Py_CLEAR(tuple);
    }
    return tuple;
}

/* `words` holds the dtype, whether the strides are given, the extents, and any strides. */
static layout_object *new_layout(const int64_t *words, int rank) {
    static uint64_t serials;
    layout_object *layout = NEW(Layout);
    if (!layout) return NULL;
    layout->serial = ++serials;
    layout->rank = rank;
    layout->dtype = Py_NewRef((PyObject *)words[0]);
    layout->itemsize = (int64_t)number_in(layout->dtype, name.itemsize);
    if (!(layout->extents = PyMem_Malloc(2 * sizeof *words * rank + 1))) {
        Py_DECREF(layout);
        return (void *)PyErr_NoMemory();
    }
    layout->steps = layout->extents + rank;
    uint64_t dense = layout->itemsize, size = 1, distinct = 1;
    int is_dense = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t extent = layout->extents[axis] = words[2 + axis];
        int64_t step = layout->steps[axis] = words[1] ? words[2 + rank + axis] : (int64_t)dense;
        is_dense &= extent == 1 || step == (int64_t)dense;
        size *= extent;
        distinct *= step ? extent : 1;
        dense *= extent ? extent : 1;
    }
    layout->size = size;
    layout->distinct = size ? distinct : 0;
    layout->is_contiguous = is_dense || !size;
    layout->shape = tuple_of(layout->extents, rank);
    layout->strides = tuple_of(layout->steps, rank);
    if (PyErr_Occurred()) Py_CLEAR(layout);
    return layout;
}

/* Returns a new reference. Without `steps`, the elements lie in C order. */
static layout_object *layout_of(PyObject *dtype, int rank, const int64_t *extents,
                                const int64_t *steps) {
    static PyObject *known;
    if (!known && !(known = PyDict_New())) return NULL;
    int64_t words[2 + 2 * MAX_AXES];
    words[0] = (int64_t)dtype;
    words[1] = steps != NULL;
    memcpy(words + 2, extents, rank * sizeof *words);
    if (steps) memcpy(words + 2 + rank, steps, rank * sizeof *words);
    PyObject *key = PyBytes_FromStringAndSize((char *)words, (2 + (rank << words[1])) * sizeof *words);
    if (!key) return NULL;
    layout_object *layout = (void *)Py_XNewRef(PyDict_GetItem(known, key));
    if (!layout && (layout = new_layout(words, rank))) {
        if (!steps) { /* the same object as with these strides spelt out */
            layout_object *dense = layout;
            layout = layout_of(dtype, rank, extents, dense->steps);
            Py_DECREF(dense);
        }
        if (PyDict_Size(known) >= MAX_LAYOUTS) PyDict_Clear(known);
        if (layout && PyDict_SetItem(known, key, (PyObject *)layout)) Py_CLEAR(layout);
    }
    Py_DECREF(key);
    return layout;
}

static void free_layout(layout_object *layout) {
    Py_XDECREF(layout->dtype);
    Py_XDECREF(layout->shape);
    Py_XDECREF(layout->strides);
    PyMem_Free(layout->extents);
    free_object(layout);
}

static view_object *new_view(stream_object *stream, block_object *block, layout_object *layout,
                             int64_t offset, int is_counted) {
    view_object *view = NEW(View);
    if (!view) return NULL;
    Py_INCREF(view->stream = stream);
    Py_INCREF(view->block = block);
    Py_INCREF(view->layout = layout);
    view->offset = layout->size ? offset : 0;
    block->views += view->is_counted = is_counted;
    return view;
}

/* Takes over `layout`, which may be NULL. */
static PyObject *derived_view(view_object *from, layout_object *layout, int64_t offset) {
    view_object *view = layout ? new_view(from->stream, from->block, layout, offset, from->is_counted) : NULL;
    if (view) view->mark = from->mark, view->is_read_only = from->is_read_only;
    Py_XDECREF((PyObject *)layout);
    return (PyObject *)view;
}

static void free_view(view_object *view) {
    PyObject_GC_UnTrack(view);
    view->block->views -= view->is_counted;
    Py_DECREF(view->block);
    Py_DECREF(view->layout);
    Py_DECREF(view->stream);
    free_object(view);
}

static int traverse_view(view_object *view, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)view));
    Py_VISIT(view->stream);
    Py_VISIT(view->block);
    return 0;
}

static int read_numbers(PyObject *tuple, int64_t *numbers) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > MAX_AXES) PyErr_SetString(PyExc_ValueError, "an array has too many axes");
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        numbers[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    return (int)count;
}

static layout_object *parsed_layout(PyObject *dtype, PyObject *shape, PyObject *strides) {
    axes given;
    int rank = read_numbers(shape, given.extents), is_dense = strides == Py_None;
    if (!is_dense && !PyErr_Occurred() && read_numbers(strides, given.steps) != rank)
        PyErr_SetString(PyExc_ValueError, "a view needs one stride for each axis");
    if (PyErr_Occurred()) return NULL;
    return layout_of(dtype, rank, given.extents, is_dense ? NULL : given.steps);
}

static PyObject *construct_view(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *stream, *block, *dtype, *shape, *strides = Py_None;
    long long offset = 0;
    if (!PyArg_ParseTuple(arguments, "OO!OO|OL", &stream, python.Block, &block, &dtype, &shape,
                          &strides, &offset))
        return NULL;
    layout_object *layout = parsed_layout(dtype, shape, strides);
    view_object *view = layout ? new_view((void *)stream, (void *)block, layout, offset, 1) : NULL;
    Py_XDECREF((PyObject *)layout);
    return (PyObject *)view;
}

FUNCTION(rearranged) {
    view_object *view = (void *)self;
    int64_t offset = PyLong_AsLongLong(given[2]);
    PyObject *dtype = count > 3 ? given[3] : view->layout->dtype;
    return derived_view(view, parsed_layout(dtype, given[0], given[1]), offset);
}

FUNCTION(with_read_only) {
    view_object *from = (void *)self;
    Py_INCREF(from->layout);
    view_object *view = (void *)derived_view(from, from->layout, from->offset);
    if (view) view->is_read_only = given[0] == Py_True;
    return (PyObject *)view;
}

FUNCTION(of_owner) {
    const view_object *view = (void *)self;
    block_object *block = view->block;
    if (!block->owner_layout) return Py_NewRef(self);
    return (PyObject *)new_view(view->stream, block, block->owner_layout, block->owner_offset, 1);
}

static int is_integer(PyObject *entry) { return PyLong_CheckExact(entry) || IS_A(index_type, entry); }

static void add_axis(axes *to, int64_t extent, int64_t step) {
    to->extents[to->rank] = extent;
    to->steps[to->rank++] = step;
}

FUNCTION(indexed) {
    view_object *view = (void *)self;
    const layout_object *from = view->layout;
    int is_tuple = PyTuple_CheckExact(given[0]), unnamed = from->rank, ellipses = 0, axis = 0;
    Py_ssize_t entries = is_tuple ? PyTuple_Size(given[0]) : 1;
    for (Py_ssize_t i = 0; i < entries; i++) {
        PyObject *entry = is_tuple ? PyTuple_GetItem(given[0], i) : given[0];
        if (PySlice_Check(entry) || is_integer(entry)) unnamed--;
        else if (entry == Py_Ellipsis) ellipses++;
        else if (entry != Py_None) Py_RETURN_NONE;
    }
    if (unnamed < 0 || ellipses > 1 || entries + unnamed > MAX_AXES) Py_RETURN_NONE;

    axes to;
    to.rank = 0;
    int64_t offset = view->offset;
    for (Py_ssize_t i = 0; i < entries; i++) {
        PyObject *entry = is_tuple ? PyTuple_GetItem(given[0], i) : given[0];
        if (entry == Py_None) {
            add_axis(&to, 1, 0);
        } else if (entry == Py_Ellipsis) {
            for (int end = axis + unnamed; axis < end; axis++)
                add_axis(&to, from->extents[axis], from->steps[axis]);
        } else if (PySlice_Check(entry)) {
            Py_ssize_t start, stop, step;
            if (PySlice_Unpack(entry, &start, &stop, &step)) return NULL;
            int64_t length = PySlice_AdjustIndices(from->extents[axis], &start, &stop, step);
            add_axis(&to, length, from->steps[axis] * (length > 1 ? step : 1));
            offset += from->steps[axis++] * start;
        } else {
            int64_t index = PyNumber_AsSsize_t(entry, NULL), extent = from->extents[axis];
            if (index < -extent || index >= extent)
                return PyErr_Format(PyExc_IndexError,
                                    "index %S is out of bounds for axis %d with size %lld", entry,
                                    axis, (long long)extent);
            offset += from->steps[axis++] * (index < 0 ? index + extent : index);
        }
    }
    for (; axis < from->rank; axis++) add_axis(&to, from->extents[axis], from->steps[axis]);
    return derived_view(view, layout_of(from->dtype, to.rank, to.extents, to.steps), offset);
}

/* The bytes that a view spans, less the axes whose strides are multiples of a `period` above 0. */
static int64_t span_of(const view_object *view, int64_t period, int64_t *start) {
    const layout_object *layout = view->layout;
    int64_t width = layout->itemsize;
    *start = view->offset;
    for (int axis = 0; axis < layout->rank; axis++) {
        if (period && layout->steps[axis] % period == 0) continue;
        int64_t reach = (layout->extents[axis] - 1) * layout->steps[axis];
        width += llabs(reach);
        if (reach < 0) *start += reach;
    }
    return width;
}

static int are_apart(const view_object *a, const view_object *b, int64_t period) {
    int64_t a_start, a_width = span_of(a, period, &a_start);
    int64_t b_start, b_width = span_of(b, period, &b_start), gap = b_start - a_start;
    if (!period) return gap >= a_width || -gap >= b_width;
    gap = (gap % period + period) % period;
    return gap >= a_width && period - gap >= b_width;
}

static int relation_of(const view_object *a, const view_object *b) {
    const layout_object *x = a->layout, *y = b->layout;
    if (!x->size || !y->size) return DISJOINT;
    if (a->block != b->block) return a->block->is_shared && b->block->is_shared ? OVERLAPPING : DISJOINT;
    if (a->offset == b->offset && x->itemsize == y->itemsize && x->rank == y->rank &&
        !memcmp(x->extents, y->extents, 2 * x->rank * sizeof *x->extents))
        return COINCIDENT;
    if (are_apart(a, b, 0)) return DISJOINT;
    /* Two columns of a matrix span the same bytes, but other places in each row. */
    for (int axis = 0; axis < x->rank + y->rank; axis++) {
        const layout_object *of = axis < x->rank ? x : y;
        int at = axis < x->rank ? axis : axis - x->rank;
        int64_t period = of->extents[at] > 1 ? llabs(of->steps[at]) : 0;
        if (period && are_apart(a, b, period)) return DISJOINT;
    }
    return OVERLAPPING;
}

static PyObject *has_relation(PyObject *self, PyObject *other, int relations) {
    if (!IS_A(View, other)) return PyErr_Format(PyExc_TypeError, "%R is no view", other);
    return PyBool_FromLong(relations >> relation_of((void *)self, (void *)other) & 1);
}

FUNCTION(may_overlap) { return has_relation(self, given[0], 1 << COINCIDENT | 1 << OVERLAPPING); }
FUNCTION(coincides) { return has_relation(self, given[0], 1 << COINCIDENT); }

#define VIEW_PROPERTIES(X) \
    X(dtype, Py_NewRef(view->layout->dtype)) \
    X(shape, Py_NewRef(view->layout->shape)) \
    X(strides, Py_NewRef(view->layout->strides)) \
    X(size, PyLong_FromLongLong(view->layout->size)) \
    X(distinct, PyLong_FromLongLong(view->layout->distinct)) \
    X(contiguous, PyBool_FromLong(view->layout->is_contiguous)) \
    X(address, PyLong_FromUnsignedLongLong(view->block->address)) \
    X(key, PyLong_FromLongLong(view->layout->serial * OFFSET_MODULUS + view->offset % OFFSET_MODULUS))
#define VIEW_GETTER(word, value) \
    static PyObject *view_##word(view_object *view, void *unused) { return value; }
#define VIEW_PROPERTY(word, value) {#word, (getter)view_##word},
VIEW_PROPERTIES(VIEW_GETTER)

static PyGetSetDef view_properties[] = {VIEW_PROPERTIES(VIEW_PROPERTY) {NULL}};
static PyMethodDef view_methods[] = {
    NAMED(rearranged), NAMED(indexed), NAMED(may_overlap), NAMED(coincides),
    NAMED(with_read_only), NAMED(of_owner), {NULL}};
static PyMemberDef view_members[] = {
    {"stream", T_OBJECT, offsetof(view_object, stream), READONLY},
    {"block", T_OBJECT, offsetof(view_object, block), READONLY},
    {"offset", T_LONGLONG, offsetof(view_object, offset), READONLY},
    {"is_read_only", T_BOOL, offsetof(view_object, is_read_only), READONLY},
    {NULL}};
static PyType_Slot layout_slots[] = {{Py_tp_dealloc, free_layout}, {0}};
static PyType_Slot view_slots[] = {
    {Py_tp_new, construct_view},     {Py_tp_dealloc, free_view},    {Py_tp_traverse, traverse_view},
    {Py_tp_getset, view_properties}, {Py_tp_methods, view_methods}, {Py_tp_members, view_members},
    {0}};

static void note_owner(view_object *view, PyObject *array) {
    block_object *block = view->block;
    if (block->owner_layout) return;
    Py_INCREF(block->owner_layout = view->layout);
    block->owner_offset = view->offset;
    set_owner(block, (void *)array);
}

/* Takes over `view`, which may be NULL. */
static PyObject *new_array(PyObject *view) {
    PyObject *array = view ? NEW(Array) : NULL;
    if (array && (PyObject_SetAttr(array, name._view, view) ||
                  PyObject_SetAttr(array, name._argument, python.unprepared)))
        Py_CLEAR(array);
    if (array && IS_A(View, view)) note_owner((void *)view, array);
    Py_XDECREF(view);
    return array;
}

FUNCTION(array_of) { return new_array(Py_NewRef(given[0])); }
