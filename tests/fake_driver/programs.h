/* Programs. There is no compiler: a source has whichever of these kernels it names. */

typedef struct signature {
    const char *name;
    cl_uint count;
    struct { const char *name, *type; cl_uint space, access; } arguments[3];
} signature;

#define IN(space, access) CL_KERNEL_ARG_ADDRESS_##space, CL_KERNEL_ARG_ACCESS_##access
static const signature built_in = {"fake.idle", 1};
static const signature known[] = {
    {"scale", 2, {{"a", "float", IN(PRIVATE, NONE)}, {"x", "float*", IN(GLOBAL, NONE)}}},
    {"sample", 2, {{"image", "image2d_t", IN(GLOBAL, READ_ONLY)},
                   {"how", "sampler_t", IN(PRIVATE, NONE)}}},
};

cl_program fake_clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                          const size_t *lengths, cl_int *status) {
    object *program = new_object(context, status);
    program->owned = lengths && lengths[0] ? strndup(texts[0], lengths[0]) : strdup(texts[0]);
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strstr(program->owned, known[i].name)) program->signature = &known[i];
    return (cl_program)program;
}

cl_program fake_clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count,
                                                  const cl_device_id *devices, const char *names,
                                                  cl_int *status) {
    *status = CL_INVALID_VALUE;
    if (count != 1 || strcmp(names, built_in.name)) return NULL;
    object *program = new_object(context, status);
    program->signature = &built_in;
    return (cl_program)program;
}

static int compiles(object *program) {
    int is_faulty = strstr(program->owned, "#error") != NULL;
    program->status = is_faulty ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
    return !is_faulty;
}

/* Like some real drivers, it never calls back after a failure. */
static void *finish_build(void *handle) {
    while (fake_builds_held) usleep(1000);
    pthread_mutex_lock(&lock);
    callback *listener = live(handle)->listeners;
    if (compiles(handle)) ((void (*)(void *, void *))listener->function)(handle, listener->user_data);
    release(handle);
    pthread_mutex_unlock(&lock);
    return NULL;
}

cl_int fake_clBuildProgram(cl_program handle, cl_uint count, const cl_device_id *devices,
                           const char *options, void (*notify)(cl_program, void *),
                           void *user_data) {
    object *program = live(handle);
    if (!notify) return compiles(program) ? CL_SUCCESS : CL_BUILD_PROGRAM_FAILURE;
    program->status = CL_BUILD_IN_PROGRESS;
    add_callback(&program->listeners, notify, user_data);
    retain(program);
    pthread_t thread;
    pthread_create(&thread, NULL, finish_build, program);
    pthread_detach(thread);
    return CL_SUCCESS;
}

cl_int fake_clGetProgramInfo(cl_program handle, QUERY) {
    if (name == CL_PROGRAM_CONTEXT) VALUE(void *, live(handle)->context);
    if (name == CL_PROGRAM_DEVICES) VALUE(void *, live(handle)->context->device);
    if (name == CL_PROGRAM_BINARY_SIZES) VALUE(size_t, 0);
    if (name == CL_PROGRAM_KERNEL_NAMES) TEXT(live(handle)->signature->name);
    return CL_INVALID_VALUE;
}

cl_int fake_clGetProgramBuildInfo(cl_program handle, cl_device_id device, QUERY) {
    if (name == CL_PROGRAM_BUILD_STATUS) VALUE(cl_int, live(handle)->status);
    if (name == CL_PROGRAM_BINARY_TYPE) VALUE(cl_uint, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    if (name == CL_PROGRAM_BUILD_OPTIONS) TEXT("");
    if (name == CL_PROGRAM_BUILD_LOG) TEXT("the fake log");
    return CL_INVALID_VALUE;
}

cl_kernel fake_clCreateKernel(cl_program program, const char *name, cl_int *status) {
    object *kernel = new_object(live(program)->context, status);
    kernel->parent = hold(kernel, program);
    kernel->signature = kernel->parent->signature;
    return (cl_kernel)kernel;
}

cl_kernel fake_clCloneKernel(cl_kernel kernel, cl_int *status) {
    return fake_clCreateKernel((cl_program)live(kernel)->parent, NULL, status);
}

cl_int fake_clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels,
                                     cl_uint *count) {
    if (kernels && live(program)->signature) *kernels = fake_clCreateKernel(program, NULL, NULL);
    if (count) *count = live(program)->signature != NULL;
    return CL_SUCCESS;
}

cl_int fake_clGetKernelInfo(cl_kernel kernel, QUERY) {
    if (name == CL_KERNEL_FUNCTION_NAME) TEXT(live(kernel)->signature->name);
    if (name == CL_KERNEL_NUM_ARGS) VALUE(cl_uint, live(kernel)->signature->count);
    if (name == CL_KERNEL_PROGRAM) VALUE(void *, live(kernel)->parent);
    if (name == CL_KERNEL_ATTRIBUTES) TEXT("");
    return CL_INVALID_VALUE;
}

cl_int fake_clGetKernelArgInfo(cl_kernel kernel, cl_uint index, QUERY) {
    const signature *of = live(kernel)->signature;
    if (of == &built_in) return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    if (name == CL_KERNEL_ARG_NAME) TEXT(of->arguments[index].name);
    if (name == CL_KERNEL_ARG_TYPE_NAME) TEXT(of->arguments[index].type);
    if (name == CL_KERNEL_ARG_ADDRESS_QUALIFIER) VALUE(cl_uint, of->arguments[index].space);
    if (name == CL_KERNEL_ARG_ACCESS_QUALIFIER) VALUE(cl_uint, of->arguments[index].access);
    if (name == CL_KERNEL_ARG_TYPE_QUALIFIER) VALUE(cl_bitfield, 0);
    return CL_INVALID_VALUE;
}

cl_int fake_clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint name,
                                    size_t input_size, const void *input, size_t room, void *value,
                                    size_t *needed) {
    if (name == CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE) VALUE(size_t, 32);
    return CL_INVALID_VALUE;
}

atomic_int fake_required_rows; /* if set, kernels require so many rows of 64: past the device's limit */

cl_int fake_clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, QUERY) {
    size_t rows = fake_required_rows;
    if (name == CL_KERNEL_WORK_GROUP_SIZE) VALUE(size_t, rows ? 64 * rows : 64);
    if (name == CL_KERNEL_COMPILE_WORK_GROUP_SIZE && rows) VALUE(size_t, 64, rows, 1);
    if (name == CL_KERNEL_COMPILE_WORK_GROUP_SIZE) VALUE(size_t, 0, 0, 0);
    if (name == CL_KERNEL_LOCAL_MEM_SIZE) VALUE(cl_ulong, 0);
    return CL_INVALID_VALUE;
}

/* As the specification says, an argument is not retained. */
cl_int fake_clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    live(kernel)->arguments[index] = size == sizeof(void *) ? live(*(void *const *)value) : NULL;
    return CL_SUCCESS;
}
