// One explicit time step of the heat equation. heat.py declares the struct `plate`.
//
// A cell is needed by five work-items. So each work-group first copies its cells, and a border of
// one cell around them, into `tile`, which has room for (columns + 2) * (rows + 2) values.
kernel void heat(plate p, global const float *now, global float *next, local float *tile)
{
    // Read here, because Mesa warns about a struct argument that is read in a branch.
    const int width = p.width, height = p.height;
    const float rate = p.rate, edge_temperature = p.edge_temperature;
    const int columns = get_local_size(0), rows = get_local_size(1), pitch = columns + 2;
    const int column = get_local_id(0), row = get_local_id(1);
    const int left = get_group_id(0) * columns, top = get_group_id(1) * rows;

    // The tile has more cells than the group has work-items, so some copy several.
    for (int i = row * columns + column; i < pitch * (rows + 2); i += columns * rows) {
        const int x = left - 1 + i % pitch, y = top - 1 + i / pitch;
        const bool on_plate = x >= 0 && x < width && y >= 0 && y < height;
        tile[i] = on_plate ? now[(size_t)y * width + x] : edge_temperature;
    }

    // Every work-item must reach the barrier, so those beyond the plate drop out only after it.
    barrier(CLK_LOCAL_MEM_FENCE);
    const int x = left + column, y = top + row;
    if (x < width && y < height) {
        const int i = (row + 1) * pitch + column + 1;
        const float around = tile[i - 1] + tile[i + 1] + tile[i - pitch] + tile[i + pitch];
        next[(size_t)y * width + x] = tile[i] + rate * (around - 4 * tile[i]);
    }
}
