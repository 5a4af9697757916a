/* The commands that the profiler records.
 * MEASURED(function, name, whether it is a kernel, bytes, own parameters, their names)
 * A transfer's name starts with its kind. */
MEASURED(NDRangeKernel, name_of(kernel), 1, 0,
    (cl_kernel kernel, cl_uint work_dim, const size_t *global_work_offset,
     const size_t *global_work_size, const size_t *local_work_size),
    (kernel, work_dim, global_work_offset, global_work_size, local_work_size))
MEASURED(Task, name_of(kernel), 1, 0,
    (cl_kernel kernel),
    (kernel))
MEASURED(NativeKernel, "native kernel", 1, 0,
    (void (*user_func)(void *), void *args, size_t cb_args, cl_uint num_mem_objects,
     const cl_mem *mem_list, const void **args_mem_loc),
    (user_func, args, cb_args, num_mem_objects, mem_list, args_mem_loc))
MEASURED(ReadBuffer, "read buffer", 0, size,
    (cl_mem buffer, cl_bool blocking_read, size_t offset, size_t size, void *ptr),
    (buffer, blocking_read, offset, size, ptr))
MEASURED(WriteBuffer, "write buffer", 0, size,
    (cl_mem buffer, cl_bool blocking_write, size_t offset, size_t size, const void *ptr),
    (buffer, blocking_write, offset, size, ptr))
MEASURED(CopyBuffer, "copy buffer", 0, size,
    (cl_mem src_buffer, cl_mem dst_buffer, size_t src_offset, size_t dst_offset, size_t size),
    (src_buffer, dst_buffer, src_offset, dst_offset, size))
MEASURED(FillBuffer, "fill buffer", 0, size,
    (cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size),
    (buffer, pattern, pattern_size, offset, size))
MEASURED_MAP(MapBuffer, "map buffer", size,
    (cl_mem buffer, cl_bool blocking_map, cl_map_flags map_flags, size_t offset, size_t size),
    (buffer, blocking_map, map_flags, offset, size))
MEASURED(ReadBufferRect, "read region", 0, volume(region),
    (cl_mem buffer, cl_bool blocking_read, const size_t *buffer_origin, const size_t *host_origin,
     const size_t *region, size_t buffer_row_pitch, size_t buffer_slice_pitch,
     size_t host_row_pitch, size_t host_slice_pitch, void *ptr),
    (buffer, blocking_read, buffer_origin, host_origin, region, buffer_row_pitch,
     buffer_slice_pitch, host_row_pitch, host_slice_pitch, ptr))
MEASURED(WriteBufferRect, "write region", 0, volume(region),
    (cl_mem buffer, cl_bool blocking_write, const size_t *buffer_origin, const size_t *host_origin,
     const size_t *region, size_t buffer_row_pitch, size_t buffer_slice_pitch,
     size_t host_row_pitch, size_t host_slice_pitch, const void *ptr),
    (buffer, blocking_write, buffer_origin, host_origin, region, buffer_row_pitch,
     buffer_slice_pitch, host_row_pitch, host_slice_pitch, ptr))
MEASURED(CopyBufferRect, "copy region", 0, volume(region),
    (cl_mem src_buffer, cl_mem dst_buffer, const size_t *src_origin, const size_t *dst_origin,
     const size_t *region, size_t src_row_pitch, size_t src_slice_pitch, size_t dst_row_pitch,
     size_t dst_slice_pitch),
    (src_buffer, dst_buffer, src_origin, dst_origin, region, src_row_pitch, src_slice_pitch,
     dst_row_pitch, dst_slice_pitch))
MEASURED(ReadImage, "read image", 0, image_bytes(image, region),
    (cl_mem image, cl_bool blocking_read, const size_t *origin, const size_t *region,
     size_t row_pitch, size_t slice_pitch, void *ptr),
    (image, blocking_read, origin, region, row_pitch, slice_pitch, ptr))
MEASURED(WriteImage, "write image", 0, image_bytes(image, region),
    (cl_mem image, cl_bool blocking_write, const size_t *origin, const size_t *region,
     size_t input_row_pitch, size_t input_slice_pitch, const void *ptr),
    (image, blocking_write, origin, region, input_row_pitch, input_slice_pitch, ptr))
MEASURED(CopyImage, "copy image", 0, image_bytes(src_image, region),
    (cl_mem src_image, cl_mem dst_image, const size_t *src_origin, const size_t *dst_origin,
     const size_t *region),
    (src_image, dst_image, src_origin, dst_origin, region))
MEASURED(FillImage, "fill image", 0, image_bytes(image, region),
    (cl_mem image, const void *fill_color, const size_t *origin, const size_t *region),
    (image, fill_color, origin, region))
MEASURED_MAP(MapImage, "map image", image_bytes(image, region),
    (cl_mem image, cl_bool blocking_map, cl_map_flags map_flags, const size_t *origin,
     const size_t *region, size_t *image_row_pitch, size_t *image_slice_pitch),
    (image, blocking_map, map_flags, origin, region, image_row_pitch, image_slice_pitch))
MEASURED(CopyImageToBuffer, "copy image to buffer", 0, image_bytes(src_image, region),
    (cl_mem src_image, cl_mem dst_buffer, const size_t *src_origin, const size_t *region,
     size_t dst_offset),
    (src_image, dst_buffer, src_origin, region, dst_offset))
MEASURED(CopyBufferToImage, "copy buffer to image", 0, image_bytes(dst_image, region),
    (cl_mem src_buffer, cl_mem dst_image, size_t src_offset, const size_t *dst_origin,
     const size_t *region),
    (src_buffer, dst_image, src_offset, dst_origin, region))
MEASURED(UnmapMemObject, "unmap", 0, 0,
    (cl_mem memobj, void *mapped_ptr),
    (memobj, mapped_ptr))
MEASURED(MigrateMemObjects, "migrate", 0, 0,
    (cl_uint num_mem_objects, const cl_mem *mem_objects, cl_mem_migration_flags flags),
    (num_mem_objects, mem_objects, flags))
MEASURED(SVMMemcpy, copy_title ? copy_title : "copy SVM", 0, size,
    (cl_bool blocking_copy, void *dst_ptr, const void *src_ptr, size_t size),
    (blocking_copy, dst_ptr, src_ptr, size))
MEASURED(SVMMemFill, "fill SVM", 0, size,
    (void *svm_ptr, const void *pattern, size_t pattern_size, size_t size),
    (svm_ptr, pattern, pattern_size, size))
MEASURED(SVMMap, "map SVM", 0, size,
    (cl_bool blocking_map, cl_map_flags flags, void *svm_ptr, size_t size),
    (blocking_map, flags, svm_ptr, size))
MEASURED(SVMUnmap, "unmap SVM", 0, 0,
    (void *svm_ptr),
    (svm_ptr))
MEASURED(SVMMigrateMem, "migrate SVM", 0, 0,
    (cl_uint num_svm_pointers, const void **svm_pointers, const size_t *sizes,
     cl_mem_migration_flags flags),
    (num_svm_pointers, svm_pointers, sizes, flags))
