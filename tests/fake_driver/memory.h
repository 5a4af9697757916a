/* Buffers, whole 2-D images of four bytes a pixel, samplers and shared virtual memory. */

cl_mem fake_clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                           cl_int *status) {
    object *buffer = new_object(context, status);
    buffer->type = CL_MEM_OBJECT_BUFFER, buffer->flags = flags, buffer->size = size;
    buffer->bytes = flags & CL_MEM_USE_HOST_PTR ? host : (buffer->owned = calloc(size, 1));
    if (flags & CL_MEM_COPY_HOST_PTR) memcpy(buffer->bytes, host, size);
    return (cl_mem)buffer;
}

cl_mem fake_clCreateSubBuffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type kind,
                              const void *how, cl_int *status) {
    const cl_buffer_region *region = how;
    char *start = live(whole)->bytes + region->origin;
    object *part = live(fake_clCreateBuffer((cl_context)live(whole)->context, CL_MEM_USE_HOST_PTR,
                                            region->size, start, status));
    part->parent = hold(part, whole), part->offset = region->origin;
    part->flags = part->parent->flags;
    return (cl_mem)part;
}

cl_int fake_clGetMemObjectInfo(cl_mem memory, QUERY) {
    if (name == CL_MEM_TYPE) VALUE(cl_uint, live(memory)->type);
    if (name == CL_MEM_FLAGS) VALUE(cl_bitfield, live(memory)->flags);
    if (name == CL_MEM_SIZE) VALUE(size_t, live(memory)->size);
    if (name == CL_MEM_OFFSET) VALUE(size_t, live(memory)->offset);
    if (name == CL_MEM_CONTEXT) VALUE(void *, live(memory)->context);
    if (name == CL_MEM_ASSOCIATED_MEMOBJECT) VALUE(void *, live(memory)->parent);
    return CL_INVALID_VALUE;
}

cl_int fake_clSetMemObjectDestructorCallback(cl_mem memory, void (*notify)(cl_mem, void *),
                                             void *user_data) {
    return add_callback(&live(memory)->destructors, notify, user_data);
}

cl_int fake_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                size_t size, void *host, WAIT_LIST) {
    return moving(enqueue(queue, buffer, NULL, AFTER), host, live(buffer)->bytes + offset, size);
}

cl_int fake_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                 size_t offset, size_t size, const void *host, WAIT_LIST) {
    return moving(enqueue(queue, buffer, NULL, AFTER), live(buffer)->bytes + offset, host, size);
}

cl_int fake_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t from,
                                size_t to, size_t size, WAIT_LIST) {
    object *command = enqueue(queue, source, target, AFTER);
    return moving(command, live(target)->bytes + to, live(source)->bytes + from, size);
}

static cl_int filling(object *command, void *target, const void *pattern, size_t unit, size_t size) {
    command->owned = malloc(size);
    for (size_t at = 0; at < size; at += unit) memcpy(command->owned + at, pattern, unit);
    return moving(command, target, command->owned, size);
}

cl_int fake_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                                size_t unit, size_t offset, size_t size, WAIT_LIST) {
    object *command = enqueue(queue, buffer, NULL, AFTER);
    return filling(command, live(buffer)->bytes + offset, pattern, unit, size);
}

cl_int fake_clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint many, const cl_mem *memory,
                                       cl_mem_migration_flags flags, WAIT_LIST) {
    enqueue(queue, memory[0], memory[many - 1], AFTER);
    return CL_SUCCESS;
}

void *fake_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                              cl_map_flags flags, size_t offset, size_t size, WAIT_LIST,
                              cl_int *status) {
    enqueue(queue, buffer, NULL, AFTER);
    fake_maps++;
    *status = CL_SUCCESS;
    return live(buffer)->bytes + offset;
}

cl_int fake_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *host, WAIT_LIST) {
    require(fake_maps-- > 0, "an unmap without a map");
    enqueue(queue, memory, NULL, AFTER);
    return CL_SUCCESS;
}

cl_int fake_clGetSupportedImageFormats(cl_context context, cl_mem_flags flags,
                                       cl_mem_object_type type, cl_uint room,
                                       cl_image_format *formats, cl_uint *count) {
    if (formats) *formats = (cl_image_format){CL_RGBA, CL_UNSIGNED_INT8};
    if (count) *count = 1;
    return CL_SUCCESS;
}

cl_mem fake_clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                          const cl_image_desc *shape, void *host, cl_int *status) {
    size_t size = 4 * shape->image_width * shape->image_height;
    object *image = live(fake_clCreateBuffer(context, flags, size, host, status));
    image->type = shape->image_type, image->format = *format;
    image->width = shape->image_width, image->height = shape->image_height;
    return (cl_mem)image;
}

cl_int fake_clGetImageInfo(cl_mem image, QUERY) {
    if (name == CL_IMAGE_FORMAT) VALUE(cl_image_format, live(image)->format);
    if (name == CL_IMAGE_ELEMENT_SIZE) VALUE(size_t, 4);
    if (name == CL_IMAGE_WIDTH) VALUE(size_t, live(image)->width);
    if (name == CL_IMAGE_HEIGHT) VALUE(size_t, live(image)->height);
    return CL_INVALID_VALUE;
}

cl_int fake_clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocks,
                               const size_t *origin, const size_t *region, size_t row, size_t slice,
                               void *host, WAIT_LIST) {
    return fake_clEnqueueReadBuffer(queue, image, blocks, 0, live(image)->size, host, AFTER);
}

cl_int fake_clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocks,
                                const size_t *origin, const size_t *region, size_t row,
                                size_t slice, const void *host, WAIT_LIST) {
    return fake_clEnqueueWriteBuffer(queue, image, blocks, 0, live(image)->size, host, AFTER);
}

cl_int fake_clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                       const size_t *origin, const size_t *region, size_t offset,
                                       WAIT_LIST) {
    return fake_clEnqueueCopyBuffer(queue, image, buffer, 0, offset, live(image)->size, AFTER);
}

void *fake_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocks,
                             cl_map_flags flags, const size_t *origin, const size_t *region,
                             size_t *row, size_t *slice, WAIT_LIST, cl_int *status) {
    *row = 4 * live(image)->width, *slice = 0;
    return fake_clEnqueueMapBuffer(queue, image, blocks, flags, 0, 0, AFTER, status);
}

cl_sampler fake_clCreateSamplerWithProperties(cl_context context, const cl_sampler_properties *how,
                                              cl_int *status) {
    return new_object(context, status);
}

static object *svm_blocks;
atomic_int fake_svm_tag; /* the top byte of new addresses, which only a launch may then use */

void *fake_clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    object *block = new_object(NULL, NULL);
    block->bytes = aligned_alloc(128, (size + 127) / 128 * 128); /* never reused, like objects */
    block->bytes = (void *)((uintptr_t)block->bytes | (uintptr_t)fake_svm_tag << 56);
    block->size = size, block->next = svm_blocks;
    return (svm_blocks = block)->bytes;
}

/* The block that an address is in, or NULL for the host's own memory. */
static object *svm_at(const void *address) {
    object *block = svm_blocks;
    while (block && (uintptr_t)address - (uintptr_t)block->bytes >= block->size) block = block->next;
    return block;
}

void fake_clSVMFree(cl_context context, void *address) {
    require(!svm_at(address)->holders, "memory freed under a command");
    release(svm_at(address));
}

/* For a test to call: frees the blocks that are still allocated, and says whether there were any. */
int fake_forget_svm(void) {
    int found = 0;
    pthread_mutex_lock(&lock);
    for (object *block = svm_blocks; block; block = block->next)
        if (block->references) found = !release(block);
    pthread_mutex_unlock(&lock);
    return found;
}

cl_int fake_clEnqueueSVMFree(cl_command_queue queue, cl_uint many, void *addresses[],
                             void (*notify)(cl_command_queue, cl_uint, void *[], void *),
                             void *user_data, WAIT_LIST) {
    enqueue(queue, svm_at(addresses[0]), NULL, AFTER);
    return release(svm_at(addresses[0]));
}

cl_int fake_clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *address) {
    live(kernel)->arguments[index] = live(svm_at(address));
    return CL_SUCCESS;
}

cl_int fake_clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocks, void *target,
                               const void *source, size_t size, WAIT_LIST) {
    return moving(enqueue(queue, svm_at(target), svm_at(source), AFTER), target, source, size);
}

cl_int fake_clEnqueueSVMMemFill(cl_command_queue queue, void *target, const void *pattern,
                                size_t unit, size_t size, WAIT_LIST) {
    return filling(enqueue(queue, svm_at(target), NULL, AFTER), target, pattern, unit, size);
}

cl_int fake_clEnqueueSVMMap(cl_command_queue queue, cl_bool blocks, cl_map_flags flags,
                            void *address, size_t size, WAIT_LIST) {
    enqueue(queue, svm_at(address), NULL, AFTER);
    fake_maps++;
    return CL_SUCCESS;
}

cl_int fake_clEnqueueSVMUnmap(cl_command_queue queue, void *address, WAIT_LIST) {
    return fake_clEnqueueUnmapMemObject(queue, (cl_mem)svm_at(address), address, AFTER);
}
