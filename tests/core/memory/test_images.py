"""Images to and from NumPy, their commands, and images and samplers as kernel arguments."""

import functools
import gc
import weakref

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pyocl as cl
from pyocl._core.devices import quirks

GRIDS = {
    "IMAGE1D": ((7,), False),
    "IMAGE1D_BUFFER": ((7,), False),
    "IMAGE1D_ARRAY": ((3, 7), True),
    "IMAGE2D": ((5, 7), False),
    "IMAGE2D_ARRAY": ((3, 5, 7), True),
    "IMAGE3D": ((3, 5, 7), False),
}
SOURCE = """
#define ID(axis) (int)get_global_id(axis)
#define AT (ID(2) * get_global_size(1) + ID(1)) * get_global_size(0) + ID(0)
#define READER(name, type, where) \\
    kernel void name(read_only type image, global uint4 *out) { \\
        out[AT] = read_imageui(image, where); }
READER(IMAGE1D, image1d_t, ID(0))
READER(IMAGE1D_BUFFER, image1d_buffer_t, ID(0))
READER(IMAGE1D_ARRAY, image1d_array_t, (int2)(ID(0), ID(1)))
READER(IMAGE2D, image2d_t, (int2)(ID(0), ID(1)))
READER(IMAGE2D_ARRAY, image2d_array_t, (int4)(ID(0), ID(1), ID(2), 0))
READER(IMAGE3D, image3d_t, (int4)(ID(0), ID(1), ID(2), 0))

kernel void paint(write_only image2d_t image) {
    write_imageui(image, (int2)(ID(0), ID(1)), (uint4)(ID(0), ID(1), 8, 9));
}
kernel void sample(read_only image2d_t image, sampler_t sampler, float2 at, global float4 *out) {
    *out = read_imagef(image, sampler, at);
}
"""


@pytest.fixture(autouse=True)
def _needs_images(device):
    if not device.image_support:
        pytest.skip("the device has no images")


@functools.cache
def program():
    return cl.Program(SOURCE)


def pixels(grid, dtype="uint8", channels=(4,)):
    return np.random.default_rng(1).integers(1, 100, grid + channels).astype(dtype)


def make(kind):
    if not cl.Image.supported_formats(kind):
        pytest.skip(f"the device has no {kind}")
    grid, layered = GRIDS[kind]
    host = pixels(grid)
    if kind == "IMAGE1D_BUFFER":
        buffer = cl.Buffer.from_host(host)
        return cl.Image.from_buffer(buffer, host.shape, "uint8", channel_axis=True), host
    return cl.Image.from_host(host, channel_axis=True, layered=layered), host


def sample(image, at, sampler=None):
    out = cl.asarray(np.zeros(4, "float32"))
    program().sample(image, sampler or cl.Sampler(), at, out, global_size=1)
    return out.get()


@pytest.mark.parametrize("kind", GRIDS)
def test_every_type_reaches_numpy_and_kernels(kind):
    image, host = make(kind)
    assert image.type is cl.MemoryType[kind]
    assert (image.shape, image.dtype, image.element_size) == (host.shape, host.dtype, 4)
    assert image.global_size == host.shape[-2::-1]
    np.testing.assert_array_equal(np.asarray(image), host, strict=True)
    out = cl.asarray(np.zeros(host.shape, "uint32"))
    program().kernels[kind](image, out, global_size=image.global_size)
    np.testing.assert_array_equal(out.get(), host)


@pytest.mark.parametrize("kind", GRIDS)
@pytest.mark.parametrize("command", ["write", "fill", "copy", "buffer", "map"])
def test_commands_on_regions_agree_with_slices(kind, command, queue):
    (image, expected), (other, others) = make(kind), make(kind)

    @given(st.data())
    def check(data):
        grid = GRIDS[kind][0]
        shape = tuple(data.draw(st.integers(1, length)) for length in grid)
        here, there = (
            tuple(data.draw(st.integers(0, n - m)) for n, m in zip(grid, shape, strict=True))
            for _ in range(2)
        )
        box, far_box = (
            tuple(slice(at, at + m) for at, m in zip(start, shape, strict=True))
            for start in (here, there)
        )
        new = pixels(shape) + np.uint8(sum(there))
        if command == "write":
            queue.write(image, new, offset=here)
        elif command == "fill":
            new = new.reshape(-1, 4)[0]
            queue.fill(image, new, offset=here, shape=shape)
        elif command == "copy":
            new = others[far_box]
            queue.copy(other, image, source_offset=there, target_offset=here, shape=shape)
        elif command == "buffer":
            new, buffer = others[far_box], cl.Buffer(8 + new.nbytes)
            queue.copy(other, buffer, source_offset=there, target_offset=8, shape=shape)
            queue.read(buffer, between := np.empty(new.shape, "uint8"), offset=8)
            np.testing.assert_array_equal(between, new)
            queue.copy(buffer, image, source_offset=8, target_offset=here, shape=new.shape)
        elif kind == "IMAGE1D_ARRAY" and here[0] and queue.context._quirks.maps_first_layer:
            with pytest.raises(cl.UnsupportedError, match="first layers"):
                image.map(shape, offset=here)
            return
        else:
            with image.map(shape, offset=here) as view:
                np.testing.assert_array_equal(view, expected[box])
                view[...] = new
        expected[box] = new
        np.testing.assert_array_equal(image.get(), expected)
        queue.read(image, part := np.empty((*shape, 4), "uint8"), offset=there)
        np.testing.assert_array_equal(part, expected[far_box])

    check()


def test_every_supported_format_holds_its_pixels(queue):
    formats = cl.Image.supported_formats()
    assert cl.ImageFormat("rgba", "float") in formats
    for format in formats:
        if isinstance(format.order, cl.ChannelOrder) and isinstance(format.type, cl.ChannelType):
            host = pixels((3, 5), format.dtype, (format.channels,))
            try:
                image = cl.Image(host.shape, format)
                queue.write(image, host)
            except cl.ImageFormatNotSupported:
                assert "X" in format.order.name
                continue
            assert image.format == format
            np.testing.assert_array_equal(image.get(), host, strict=True)


@pytest.mark.parametrize(
    ("shape", "options", "kind", "order"),
    [
        ((4,), {}, "IMAGE1D", "R"),
        ((6, 4), {}, "IMAGE2D", "R"),
        ((6, 4), {"channel_axis": True}, "IMAGE1D", "RGBA"),
        ((6, 4), {"order": "rgba"}, "IMAGE1D", "RGBA"),
        ((6, 5, 1), {}, "IMAGE2D", "R"),
        ((6, 5, 4), {}, "IMAGE2D", "RGBA"),
        ((6, 5, 4), {"order": "r"}, "IMAGE3D", "R"),
        ((6, 5, 4), {"layered": True}, "IMAGE1D_ARRAY", "RGBA"),
        ((6, 5, 3), {"channel_axis": False}, "IMAGE3D", "R"),
        ((6, 5, 5), {}, "IMAGE3D", "R"),
        ((6, 5, 2, 4), {}, "IMAGE3D", "RGBA"),
    ],
)
def test_the_rule_for_the_channel_axis(shape, options, kind, order):
    image = cl.Image(shape, "float32", **options)
    assert (image.type.name, image.format.order.name, image.shape) == (kind, order, shape)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "message"),
    [
        ((5, 6, 3), "uint8", {}, r"not 3; add a fourth with np.insert"),
        ((4, 5, 6, 7), "uint8", {}, "np.moveaxis"),
        ((2, 2, 2, 2, 4), "uint8", {}, "has 4 axes"),
        ((), "uint8", {}, "has 0 axes"),
        ((5,), "uint8", {"layered": True}, "layered image has 2 or 3"),
        ((5, 6), "float64", {}, "cannot hold float64.*astype"),
        ((5, 6), "float32", {"normalized": True}, "normalized image cannot hold"),
        ((5, 6), "uint8", {"order": "bgra"}, "last axis of length 4"),
        ((5, 6), "uint8", {"order": "cmyk"}, "'rgba'"),
        ((5, 6, 4), "uint8", {"channel_axis": 0}, "True or False"),
        ((5, 6, 4), "float32", {"order": "srgba"}, "supported_formats"),
        ((0, 6), "uint8", {}, r"not \(0, 6\)"),
        ((-1, 6), "uint8", {}, r"not \(-1, 6\)"),
        ((5, 2**70), "uint8", {}, "has from 1 to"),
        ((5, 6), "uint8", {"access": "r"}, "'read'"),
    ],
)
def test_bad_descriptions(shape, dtype, options, message):
    with pytest.raises(cl.Error, match=message):
        cl.Image(shape, dtype, **options)


def test_any_host_layout_gives_the_same_image():
    host = pixels((6, 5), "float32")
    for variant in (np.asfortranarray(host), host.astype(">f4"), host[::-1].copy()[::-1]):
        np.testing.assert_array_equal(cl.Image.from_host(variant).get(), host, strict=True)


def test_kernels_and_fills_see_fractions_in_rgba_order(queue):
    host = np.full((2, 2, 4), (0, 51, 102, 255), "uint8")
    image = cl.Image.from_host(host, order="bgra", normalized=True)
    np.testing.assert_allclose(sample(image, (0.5, 0.5)), [0.4, 0.2, 0, 1], atol=1e-6)
    queue.fill(image, (1, 0.2, 0, 0.4))
    assert image.get()[1, 1].tolist() == [0, 51, 255, 102]
    with pytest.raises(cl.InvalidValue, match="divide by 255"):
        queue.fill(image, 200)


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [("int8", -128, 128), ("uint32", 2**32 - 1, -1), ("int32", -7, 0.5), ("float16", 1.5, 1e5)],
)
def test_fill_values(queue, dtype, good, bad):
    image = cl.Image((2, 3, 4), dtype)
    queue.fill(image, good)
    with pytest.raises(cl.InvalidValue, match="does not fit"):
        queue.fill(image, bad)
    with pytest.raises(cl.ArgumentError, match="R, G, B, A"):
        queue.fill(image, (1, 2, 3))
    np.testing.assert_array_equal(image.get(), np.full((2, 3, 4), good, dtype))


def test_bad_commands_change_nothing(queue):
    image, host = make("IMAGE2D")
    foreign = cl.Image(host.shape, "uint8", context=cl.Context(queue.device))
    for command, message in [
        (lambda: queue.write(image, host.astype("int8")), 'astype\\("uint8"\\)'),
        (lambda: queue.write(image, host[..., 0]), r"\(height, width, 4\)"),
        (lambda: queue.read(image, np.empty((7, 5, 4), "uint8")), "do not fit"),
        (lambda: queue.write(image, host, offset=(0, 1)), "do not fit"),
        (lambda: queue.write(image, host[:1], offset=(-1, 0)), "do not fit"),
        (lambda: queue.write(image, host[:1], offset=1), r"each of \(height, width\)"),
        (lambda: queue.fill(image, 0, offset=(6, 0)), "do not fit"),
        (lambda: queue.fill(image, 0, shape=(1, 1, 2)), "channels go together"),
        (lambda: queue.fill(image, 0, nbytes=4), "pass shape="),
        (lambda: queue.copy(image, cl.Buffer(139)), "140 bytes"),
        (lambda: queue.copy(cl.Buffer(140), image, source_offset=4), "140 bytes"),
        (lambda: queue.copy(cl.Image(host.shape, "int8"), image), "SIGNED_INT8"),
        (lambda: queue.copy(image, image, target_offset=(1, 1), shape=(2, 2)), "share memory"),
        (lambda: queue.copy(make("IMAGE3D")[0], image), r"shape=\(1, 5, 7\)"),
        (lambda: queue.copy(foreign, image), "one context"),
        (lambda: image.map((6, 1)), "do not fit"),
        (lambda: cl.Image(4, "uint8", host_access="write").get(), "host_access='write'"),
    ]:
        with pytest.raises(cl.Error, match=message):
            command()
    queue.write(image, host[:0])
    queue.fill(image, 0, shape=(0, 3))
    np.testing.assert_array_equal(image.get(), host)


def test_copies_within_an_image_and_between_types(queue):
    (flat, host), (volume, slices) = make("IMAGE2D"), make("IMAGE3D")
    queue.copy(flat, flat, target_offset=(2, 0), shape=(2, 7))
    host[2:4] = host[:2]
    queue.copy(flat, volume, target_offset=(2, 0, 0))
    slices[2] = host
    np.testing.assert_array_equal(volume.get(), slices)
    queue.copy(volume, flat, source_offset=(1, 0, 0), shape=(1, 5, 7))
    np.testing.assert_array_equal(flat.get(), slices[1])


def test_an_image_shares_and_keeps_its_buffer(queue):
    image, host = make("IMAGE1D_BUFFER")
    gc.collect()
    assert image.buffer == image.parent == cl.Image.from_int_ptr(image.int_ptr).parent
    queue.write(image.buffer, host[::-1])
    np.testing.assert_array_equal(image.get(), host[::-1])
    with pytest.raises(cl.MemCopyOverlap):
        queue.copy(image, image.buffer)
    with image.buffer.map(), pytest.raises(cl.InvalidOperation, match="mapped"):
        image.get()
    with pytest.raises(cl.InvalidValue, match="32 bytes"):
        cl.Image.from_buffer(image.buffer, 8, "float32")


def test_an_image_over_a_buffer_as_the_only_argument(run_python, device):
    printed = run_python("""
        program = cl.Program("kernel void k(write_only image1d_buffer_t image)"
                             "{ write_imagef(image, (int)get_global_id(0), 9.f); }")
        image = cl.Image.from_buffer(cl.Buffer(64), (4, 4), "float32", channel_axis=True)
        try:
            program.k(image, global_size=4)
            print(image.get().min())
        except cl.UnsupportedError as error:
            print(error)
    """)
    is_refused = quirks.mishandles_lone_buffer_image(device)
    assert ("add an argument" if is_refused else "9.0") in printed


def test_an_image_over_a_sub_buffer_works_or_is_refused(context):
    host = (np.arange(8192) % 251).astype("uint8")
    part = cl.Buffer.from_host(host).sub_buffer(4096, 32)
    if context._quirks.needs_whole_buffers_for_images:
        with pytest.raises(cl.UnsupportedError, match="over a sub-buffer"):
            cl.Image.from_buffer(part, (8, 4), "uint8", channel_axis=True)
        return
    image = cl.Image.from_buffer(part, (8, 4), "uint8", channel_axis=True)
    out = cl.asarray(np.zeros(32, "uint32"))
    program().IMAGE1D_BUFFER(image, out, global_size=8)
    assert out.get().tolist() == host[4096:4128].tolist()


def test_two_dimensions_over_a_buffer(device):
    if "cl_khr_image2d_from_buffer" not in device.extensions:
        with pytest.raises(cl.UnsupportedError, match="2-D images over a buffer"):
            cl.Image.from_buffer(cl.Buffer(4096), (2, 64), "float32")
        return
    padded = pixels((3, device.image_pitch_alignment), "float32", ())
    buffer, pitch = cl.Buffer.from_host(padded), padded.strides[0]
    with pytest.raises(cl.InvalidImageDescriptor, match=f"row_pitch={pitch}"):
        cl.Image.from_buffer(buffer, (3, 5), "float32")
    image = cl.Image.from_buffer(buffer, (3, 5), "float32", row_pitch=pitch)
    assert image.row_pitch == pitch
    assert sample(image, (4.5, 2.5))[0] == padded[2, 4]
    with image.map(mode="read") as view:
        np.testing.assert_array_equal(view, padded[:, :5])


def test_depth_images():
    if cl.ImageFormat("depth", "float") not in cl.Image.supported_formats():
        pytest.skip("the device has no depth images")
    with pytest.raises(cl.ArgumentError, match="got an image2d_depth_t"):
        sample(cl.Image((3, 5), "float32", order="depth"), (0, 0))


def test_fills_over_a_buffer_store_what_the_driver_would(queue):
    for format in set(cl.Image.supported_formats("image1d_buffer")) & {
        *cl.Image.supported_formats("image1d")
    }:
        if format.order in (cl.ChannelOrder.R, cl.ChannelOrder.RGBA, cl.ChannelOrder.BGRA):
            shape = (3, format.channels)
            color = [0.2, 1, 0, 0.6] if format.normalized else [1, 2, 3, 4]
            plain = cl.Image(shape, format, channel_axis=True)
            over = cl.Image.from_buffer(cl.Buffer(64), shape, format, channel_axis=True)
            for image in (plain, over):
                queue.fill(image, color[0] if format.channels == 1 else color)
            np.testing.assert_array_equal(over.get(), plain.get(), err_msg=str(format))


def test_properties(device):
    if device.version < "OpenCL 3":
        with pytest.raises(cl.UnsupportedError):
            cl.Image(4, "uint8", properties=[])
        return
    image = cl.Image.from_host(host := pixels((2, 3)), properties=[])
    np.testing.assert_array_equal(image.get(), host)
    assert not any(image.properties)


def test_host_memory_lasts_as_long_as_the_image():
    host = pixels((5, 7))
    image, expected, alive = cl.Image.from_host(host, copy=False), host.copy(), weakref.ref(host)
    del host
    gc.collect()
    assert alive() is not None
    np.testing.assert_array_equal(image.get(), expected)


def test_a_map_blocks_commands_and_outlives_the_image(queue):
    image, host = make("IMAGE2D")
    with image.map(mode="read") as view:
        with pytest.raises(cl.InvalidOperation, match="mapped"):
            queue.fill(image, 0)
        with pytest.raises(cl.InvalidOperation, match="mapped"):
            program().paint(image, global_size=image.global_size)
        image.release()
    gc.collect()
    np.testing.assert_array_equal(view, host)


def test_a_kernel_writes():
    image = cl.Image((2, 3, 4), "uint8", access="write")
    program().paint(image, global_size=image.global_size)
    assert image.get()[1, 2].tolist() == [2, 1, 8, 9]


def test_typedefs_work_or_are_refused(context):
    image = cl.Image((2, 3, 4), "uint8")
    try:
        paint = cl.Program("""
            typedef write_only image2d_t canvas;
            kernel void paint(canvas image) { write_imageui(image, (int2)(2, 1), (uint4)(7)); }
        """).paint
    except cl.BuildError:
        pytest.skip("the compiler refuses such a typedef")
    if context._quirks.misses_opaque_typedefs:
        with pytest.raises(cl.ArgumentError, match="write out the type"):
            paint(image, global_size=1)
        return
    paint(image, global_size=1)
    assert image.get()[1, 2].tolist() == [7] * 4
    with pytest.raises(cl.ArgumentError, match="got an image1d_t"):
        paint(cl.Image(4, "uint8"), global_size=1)


def test_wrong_arguments(device):
    image, out, elsewhere = make("IMAGE2D")[0], cl.Buffer(64), cl.Context(device)
    reader, paint, sampling = program().IMAGE2D, program().paint, program().sample
    for kernel, arguments, message in [
        (reader, (make("IMAGE3D")[0], out), r"got an image3d_t.*\(height, width\)"),
        (paint, (make("IMAGE3D")[0],), "got an image3d_t"),
        (reader, (out, out), "got a Buffer"),
        (reader, (cl.NULL, out), "NULL"),
        (reader, (pixels((2, 2)), out), "ndarray"),
        (reader, (cl.Sampler(), out), "pass a pyocl.Image"),
        (reader, (image, image), "pass a pyocl.Array"),
        (reader, (image, cl.Sampler()), "pass a pyocl.Array"),
        (reader, (cl.Image((2, 2, 4), "uint8", access="write"), out), "access='write'"),
        (paint, (cl.Image((2, 2, 4), "uint8", access="read"),), "access='read'"),
        (reader, (cl.Image((2, 2, 4), "uint8", context=elsewhere), out), "one context"),
        (sampling, (image, image, (0, 0), out), "pass a pyocl.Sampler"),
        (sampling, (image, 0, (0, 0), out), "got 0"),
        (sampling, (image, cl.Sampler(context=elsewhere), (0, 0), out), "one context"),
    ]:
        with pytest.raises(cl.ArgumentError, match=message):
            kernel(*arguments, global_size=(1, 1))


def test_reading_and_writing_in_one_kernel(device):
    if not cl.Image.supported_formats(in_one_kernel=True) or device.version < "OpenCL 3":
        pytest.skip("the device has no read_write images")
    source = """kernel void twice(read_write image2d_t image) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(image, at, 2 * read_imagef(image, at)); }"""
    twice = cl.Program(source, options=["-cl-std=CL3.0"]).twice
    image = cl.Image.from_host(host := pixels((3, 5), "float32"))
    twice(image, global_size=image.global_size)
    np.testing.assert_array_equal(image.get(), 2 * host)
    with pytest.raises(cl.ArgumentError, match="access='read'"):
        twice(cl.Image.from_host(host, access="read"), global_size=(1, 1))


@pytest.mark.parametrize(
    ("options", "x", "expected"),
    [
        ({}, 1.5, 20),
        ({}, 9, 40),
        ({"addressing_mode": "clamp"}, 9, 0),
        ({"filter_mode": "linear"}, 2, 25),
        ({"normalized_coords": True, "addressing_mode": "repeat"}, 1.125, 10),
        ({"normalized_coords": True, "addressing_mode": "mirrored_repeat"}, 1.125, 40),
    ],
)
def test_samplers(options, x, expected):
    image, sampler = cl.Image.from_host(np.float32([[10, 20, 30, 40]])), cl.Sampler(**options)
    assert sampler.normalized_coords == options.get("normalized_coords", False)
    assert sampler.filter_mode.name.lower() == options.get("filter_mode", "nearest")
    assert sampler.addressing_mode.name.lower() == options.get("addressing_mode", "clamp_to_edge")
    assert sample(image, (x, 0.5), sampler)[0] == pytest.approx(expected, abs=0.1)


def test_bad_samplers():
    with pytest.raises(cl.InvalidValue, match="normalized_coords=True"):
        cl.Sampler(addressing_mode="repeat")
    with pytest.raises(cl.InvalidValue, match="'nearest', 'linear'"):
        cl.Sampler(filter_mode=cl.AddressingMode.CLAMP)


def test_from_int_ptr_checks_the_kind_of_memory():
    buffer, (image, host) = cl.Buffer(64), make("IMAGE2D_ARRAY")
    np.testing.assert_array_equal(cl.Image.from_int_ptr(image.int_ptr).get(), host)
    for cls, memory, right in [(cl.Image, buffer, "Buffer"), (cl.Pipe, image, "Image")]:
        with pytest.raises(cl.ArgumentError, match=f"{right}.from_int_ptr"):
            cls.from_int_ptr(memory.int_ptr)
    with pytest.raises(cl.ArgumentError):
        cl.Buffer.from_int_ptr(image.int_ptr)


def test_release_with_commands_pending(run_python):
    printed = run_python(f"""
        import gc
        queue, sample = cl.current_queue(), cl.Program({SOURCE!r}).sample
        out, gate = cl.asarray(np.zeros(4, "float32")), cl.UserEvent()
        image, sampler = cl.Image((64, 64), "float32"), cl.Sampler()
        bound = sample.bind(image, sampler, (1.5, 1.5), out, global_size=1)
        queue.write(image, np.full((64, 64), 7, "float32"), False, gate)
        bound()
        sampler.release()
        image.release()
        gc.collect()
        litter = [cl.Sampler(normalized_coords=True) for _ in range(9)], np.zeros((64, 64), "f4")
        gate.complete()
        print(out.get()[0])
        try:
            bound()
        except cl.ReleasedError:
            print("refused")
    """)
    assert printed.split() == ["7.0", "refused"]


def test_layers_reach_buffers_one_at_a_time_where_they_must(queue, context, monkeypatch):
    workaround = context._quirks._replace(packs_first_layer=True)
    monkeypatch.setattr("pyocl._core.devices.quirks.of", lambda platform: workaround)
    host = pixels((3, 7))
    image, buffer = cl.Image.from_host(host, layered=True), cl.Buffer(2 * 4 * 4)
    queue.copy(image, buffer, source_offset=(1, 2), shape=(2, 4))
    queue.copy(buffer, image, target_offset=(0, 3), shape=(2, 4))
    host[:2, 3:] = host[1:, 2:6].copy()
    np.testing.assert_array_equal(image.get(), host)
