/* An OpenCL driver that computes nothing, for what no real driver does on demand.
 *
 * Every function enters through a generated gate, which can make it fail, and goes on to
 * fake_NAME if that is defined here. The fake_* variables are for tests to read and set. */

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "types.h"

atomic_int fake_references;     /* creations and retains, less releases */
atomic_int fake_calls_to_fault; /* when this counts down to 0, that call fails */
atomic_int fake_builds_held;    /* while set, builds stay in progress */

static void *table[256];

typedef struct {
    void **dispatch;
    atomic_int references;
    atomic_int build_status;
    int is_faulty;
    void *parent;
    void (*notify)(cl_program, void *);
    void *user_data;
} object;

static object the_platform = {table}, the_device = {table};

static void *new_object(cl_int *status) {
    object *made = calloc(1, sizeof *made);
    made->dispatch = table;
    made->references = 1;
    fake_references++;
    if (status) *status = CL_SUCCESS;
    return made;
}

static cl_int retain(void *handle) {
    ((object *)handle)->references++;
    fake_references++;
    return CL_SUCCESS;
}

static cl_int release(void *handle) {
    if (!--((object *)handle)->references) free(handle);
    fake_references--;
    return CL_SUCCESS;
}

#define COUNTED(Name, type)                                            \
    cl_int fake_clRetain##Name(type handle) { return retain(handle); } \
    cl_int fake_clRelease##Name(type handle) { return release(handle); }
COUNTED(Context, cl_context)
COUNTED(Program, cl_program)
COUNTED(Kernel, cl_kernel)
cl_int fake_clRetainDevice(cl_device_id device) { return CL_SUCCESS; }
cl_int fake_clReleaseDevice(cl_device_id device) { return CL_SUCCESS; }

#define QUERY cl_uint name, size_t room, void *value, size_t *needed
#define TEXT(text) return answer(text, sizeof text, room, value, needed)
#define VALUE(type, given) return answer(&(type){given}, sizeof(type), room, value, needed)

static cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *needed) {
    if (value && room < size) return CL_INVALID_VALUE;
    if (value) memcpy(value, data, size);
    if (needed) *needed = size;
    return CL_SUCCESS;
}

cl_int fake_clGetPlatformInfo(cl_platform_id platform, QUERY) {
    if (name == CL_PLATFORM_NAME) TEXT("Fake");
    if (name == CL_PLATFORM_VERSION) TEXT("OpenCL 3.0 Fake");
    if (name == CL_PLATFORM_EXTENSIONS) TEXT("cl_khr_icd");
    if (name == CL_PLATFORM_HOST_TIMER_RESOLUTION) VALUE(cl_ulong, 1);
    return CL_INVALID_VALUE;
}

cl_int fake_clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id *found, cl_uint *count) {
    if (!(type & CL_DEVICE_TYPE_ACCELERATOR)) return CL_DEVICE_NOT_FOUND;
    if (found) *found = (cl_device_id)&the_device;
    if (count) *count = 1;
    return CL_SUCCESS;
}

cl_int fake_clGetDeviceInfo(cl_device_id device, QUERY) {
    if (name == CL_DEVICE_NAME) TEXT("Fake device");
    if (name == CL_DEVICE_VERSION) TEXT("OpenCL 3.0 Fake");
    if (name == CL_DEVICE_BUILT_IN_KERNELS) TEXT("fake.idle");
    if (name == CL_DEVICE_TYPE) VALUE(cl_device_type, CL_DEVICE_TYPE_ACCELERATOR);
    if (name == CL_DEVICE_PLATFORM) VALUE(void *, &the_platform);
    if (name == CL_DEVICE_PARENT_DEVICE) VALUE(void *, NULL);
    return CL_INVALID_VALUE;
}

cl_context fake_clCreateContext(const cl_context_properties *properties, cl_uint count,
                                const cl_device_id *devices,
                                void (*notify)(const char *, const void *, size_t, void *),
                                void *user_data, cl_int *status) {
    return new_object(status);
}

cl_int fake_clSetContextDestructorCallback(cl_context context, void (*notify)(cl_context, void *),
                                           void *user_data) {
    return CL_SUCCESS;
}

cl_program fake_clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                          const size_t *lengths, cl_int *status) {
    object *program = new_object(status);
    program->is_faulty = strstr(texts[0], "#error") != NULL;
    return (cl_program)program;
}

/* Like some real drivers, it never calls back after a failure. */
static void *finish_build(void *handle) {
    object *program = handle;
    while (fake_builds_held) usleep(1000);
    program->build_status = program->is_faulty ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
    if (!program->is_faulty) program->notify(handle, program->user_data);
    release(program);
    return NULL;
}

cl_int fake_clBuildProgram(cl_program handle, cl_uint count, const cl_device_id *devices,
                           const char *options, void (*notify)(cl_program, void *),
                           void *user_data) {
    object *program = (object *)handle;
    if (!notify) {
        program->build_status = program->is_faulty ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
        return program->is_faulty ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
    }
    program->build_status = CL_BUILD_IN_PROGRESS;
    program->notify = notify;
    program->user_data = user_data;
    retain(program);
    pthread_t thread;
    pthread_create(&thread, NULL, finish_build, program);
    pthread_detach(thread);
    return CL_SUCCESS;
}

cl_int fake_clGetProgramBuildInfo(cl_program handle, cl_device_id device, QUERY) {
    if (name == CL_PROGRAM_BUILD_STATUS) VALUE(cl_int, ((object *)handle)->build_status);
    if (name == CL_PROGRAM_BINARY_TYPE) VALUE(cl_uint, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    if (name == CL_PROGRAM_BUILD_LOG) TEXT("the fake log");
    return CL_INVALID_VALUE;
}

cl_program fake_clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count,
                                                  const cl_device_id *devices, const char *names,
                                                  cl_int *status) {
    if (count == 1 && !strcmp(names, "fake.idle")) return new_object(status);
    *status = CL_INVALID_VALUE;
    return NULL;
}

cl_int fake_clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels,
                                     cl_uint *count) {
    if (kernels) ((object *)(*kernels = new_object(NULL)))->parent = program;
    if (count) *count = 1;
    return CL_SUCCESS;
}

cl_int fake_clGetKernelInfo(cl_kernel kernel, QUERY) {
    if (name == CL_KERNEL_FUNCTION_NAME) TEXT("fake.idle");
    if (name == CL_KERNEL_NUM_ARGS) VALUE(cl_uint, 1);
    if (name == CL_KERNEL_PROGRAM) VALUE(void *, ((object *)kernel)->parent);
    return CL_INVALID_VALUE;
}

cl_int fake_clGetKernelArgInfo(cl_kernel kernel, cl_uint index, QUERY) {
    return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
}

static int is_due_to_fail(const char *name) {
    if (!strncmp(name, "clRelease", 9)) return 0; /* nobody could act on that */
    return fake_calls_to_fault > 0 && !--fake_calls_to_fault;
}

#define FAIL_BY_STATUS return refused;
#define FAIL_BY_ERRCODE { if (errcode_ret) *errcode_ret = refused; return NULL; }
#define FAIL_BY_NULL return NULL;
#define FAIL_BY_SILENT return;

#define PYOCL_FUNCTION(result, name, slot, version, owner, if_null, failure, parameters, values) \
    __attribute__((weak)) result fake_##name parameters;                                         \
    static result gate_##name parameters {                                                       \
        cl_int refused = fake_##name ? CL_OUT_OF_HOST_MEMORY : CL_INVALID_OPERATION;             \
        if (!fake_##name || is_due_to_fail(#name)) FAIL_##failure                                \
        return fake_##name values;                                                               \
    }
#include "dispatch.inc"
#undef PYOCL_FUNCTION

static cl_int list_platforms(cl_uint room, cl_platform_id *found, cl_uint *count) {
#define PYOCL_FUNCTION(result, name, slot, ...) table[slot] = (void *)gate_##name;
#include "dispatch.inc"
    if (found) *found = (cl_platform_id)&the_platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : (void *)list_platforms;
}
