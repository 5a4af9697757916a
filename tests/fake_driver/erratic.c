/* The fake driver, dying on demand. FAKE_CRASHES_IN and FAKE_HANGS_IN name the place: "load",
 * "devices", "vendor" (one query), "launch" or "exit". */

#define clGetExtensionFunctionAddress sound_lookup
#include "driver.c"
#undef clGetExtensionFunctionAddress

static void reach(const char *place) {
    const char *crash = getenv("FAKE_CRASHES_IN"), *hang = getenv("FAKE_HANGS_IN");
    if (crash && !strcmp(crash, place)) {
        puts("the fake's last words");
        fflush(stdout);
        abort();
    }
    while (hang && !strcmp(hang, place)) sleep(1);
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id *found, cl_uint *count) {
    reach("devices");
    return gate_clGetDeviceIDs(platform, type, room, found, count);
}

static cl_int ask_device(cl_device_id device, cl_uint name, size_t room, void *value,
                         size_t *size) {
    if (name == CL_DEVICE_VENDOR) reach("vendor");
    return gate_clGetDeviceInfo(device, name, room, value, size);
}

static cl_int launch_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                            const size_t *offset, const size_t *global, const size_t *local,
                            cl_uint count, const cl_event *waits, cl_event *event) {
    reach("launch");
    return gate_clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count,
                                       waits, event);
}

static cl_int list_erratically(cl_uint room, cl_platform_id *found, cl_uint *count) {
    cl_int status = list_platforms(room, found, count);
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        if (table[i] == (void *)gate_clGetDeviceIDs) table[i] = (void *)list_devices;
        if (table[i] == (void *)gate_clGetDeviceInfo) table[i] = (void *)ask_device;
        if (table[i] == (void *)gate_clEnqueueNDRangeKernel) table[i] = (void *)launch_kernel;
    }
    return status;
}

__attribute__((constructor)) static void on_load(void) { reach("load"); }
__attribute__((destructor)) static void on_unload(void) { reach("exit"); }

void *clGetExtensionFunctionAddress(const char *name) {
    return sound_lookup(name) ? (void *)list_erratically : NULL;
}
