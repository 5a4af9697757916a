/* The platform, its devices and their contexts. */

cl_int fake_clGetPlatformInfo(cl_platform_id platform, QUERY) {
    if (name == CL_PLATFORM_NAME) TEXT(PLATFORM_NAME);
    if (name == CL_PLATFORM_VERSION) TEXT(setting("FAKE_VERSION", "OpenCL 3.0 Fake"));
    if (name == CL_PLATFORM_EXTENSIONS) TEXT(PLATFORM_EXTENSIONS);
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

atomic_int fake_lists_sub_groups; /* without answering CL_DEVICE_MAX_NUM_SUB_GROUPS, as on AMD */

cl_int fake_clGetDeviceInfo(cl_device_id device, QUERY) {
    switch (name) {
    case CL_DEVICE_NAME: case CL_DEVICE_VENDOR: TEXT("Fake device");
    case CL_DEVICE_VERSION: case CL_DRIVER_VERSION: TEXT(setting("FAKE_VERSION", "OpenCL 3.0 Fake"));
    case CL_DEVICE_OPENCL_C_VERSION: TEXT("OpenCL C 1.2 Fake");
    case CL_DEVICE_EXTENSIONS: TEXT(fake_lists_sub_groups ? "cl_khr_subgroups" : "");
    case CL_DEVICE_BUILT_IN_KERNELS: TEXT("fake.idle");
    case CL_DEVICE_TYPE: VALUE(cl_device_type, CL_DEVICE_TYPE_ACCELERATOR);
    case CL_DEVICE_PLATFORM: VALUE(void *, PLATFORM);
    case CL_DEVICE_PARENT_DEVICE: VALUE(void *, live(device)->parent);
    case CL_DEVICE_PARTITION_PROPERTIES: VALUE(intptr_t, CL_DEVICE_PARTITION_EQUALLY);
    case CL_DEVICE_MAX_COMPUTE_UNITS: VALUE(cl_uint, live(device)->parent ? 1 : 2);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: VALUE(cl_uint, 3);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: VALUE(size_t, 64, 64, 64);
    case CL_DEVICE_ADDRESS_BITS: VALUE(cl_uint, 64);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: VALUE(cl_uint, 128);
    case CL_DEVICE_HOST_UNIFIED_MEMORY: VALUE(cl_bool, CL_FALSE);
    case CL_DEVICE_SINGLE_FP_CONFIG: VALUE(cl_bitfield, CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN);
    case CL_DEVICE_SVM_CAPABILITIES: VALUE(cl_bitfield, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: VALUE(cl_bitfield, CL_QUEUE_PROFILING_ENABLE);
    case CL_DEVICE_AVAILABLE: case CL_DEVICE_COMPILER_AVAILABLE: case CL_DEVICE_IMAGE_SUPPORT:
        VALUE(cl_bool, CL_TRUE);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT: case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE:
    case CL_DEVICE_IMAGE3D_MAX_WIDTH: case CL_DEVICE_IMAGE3D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_DEPTH: case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE:
        VALUE(size_t, 64);
    case CL_DEVICE_MAX_PARAMETER_SIZE: VALUE(size_t, 1024);
    case CL_DEVICE_GLOBAL_MEM_SIZE: case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
    case CL_DEVICE_LOCAL_MEM_SIZE: case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE:
        VALUE(cl_ulong, 1 << 30);
    }
    return CL_INVALID_VALUE;
}

cl_int fake_clCreateSubDevices(cl_device_id device, const cl_device_partition_property *how,
                               cl_uint room, cl_device_id *parts, cl_uint *count) {
    for (int i = 0; parts && i < 2; i++) live(parts[i] = new_object(NULL, NULL))->parent = live(device);
    if (count) *count = 2;
    return CL_SUCCESS;
}

/* Like some real drivers, it does not retain a sub-device. */
cl_context fake_clCreateContext(const cl_context_properties *properties, cl_uint count,
                                const cl_device_id *devices,
                                void (*notify)(const char *, const void *, size_t, void *),
                                void *user_data, cl_int *status) {
    object *context = new_object(NULL, status);
    context->device = live(devices[0]);
    if (notify) notify("the fake's complaint", NULL, 0, user_data);
    return (cl_context)context;
}

cl_int fake_clGetContextInfo(cl_context context, QUERY) {
    if (name == CL_CONTEXT_DEVICES) VALUE(void *, live(context)->device);
    return CL_INVALID_VALUE;
}

cl_int fake_clSetContextDestructorCallback(cl_context context, void (*notify)(cl_context, void *),
                                           void *user_data) {
    return add_callback(&live(context)->destructors, notify, user_data);
}
