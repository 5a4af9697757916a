"""Objects of every kind beside a NumPy model of their contents, and what can be done with them.

Each step takes one integer, from which it draws its choices. Every allocation has a home queue
that orders its commands, so nothing waits unless a step looks at values.
"""

import contextlib
import gc
import random
import threading

import numpy as np

import pyocl as cl

SOURCE = "kernel void add(global int *x, int n) { x[get_global_id(0)] += n; }"
MOST_OBJECTS = 24


class Item:
    """An object, the elements that it stands for, and the others whose release disables it."""

    def __init__(self, thing, home=None, model=None, *, lock=None, needs=(), amount=0):
        self.thing, self.home, self.model, self.amount = thing, home, model, amount
        self.lock = lock or threading.Lock()
        """Keeps the model in step with the queue. A release never takes it."""
        self.needs = needs
        self.is_released = self.is_gone = False
        """Whether a release has begun, and has returned. In between, a use may go either way."""


class World:
    def __init__(self):
        self.program = cl.Program(SOURCE)
        device = cl.current_queue().device
        self.step = device.mem_base_addr_align // 32
        self.has_images = device.image_support
        self.has_svm = False
        with contextlib.suppress(cl.UnsupportedError):
            self.has_svm = bool(device.svm_capabilities)
        self.reset()

    def reset(self):
        self.items, self.checks, self.refusals = [], 0, 0
        self.unfinished = []
        """What a step was using when it failed."""

    def recover(self):
        """Forget the objects whose models may be out of step. No other thread may have them."""
        locks = [item.lock for item in self.unfinished if item.model is not None]
        self.items, self.unfinished = [item for item in self.items if item.lock not in locks], []

    def take(self, step, seed):
        """Take a step. It may be refused only if something that it used has been released."""
        chance, used = random.Random(seed), []
        was_released = False

        def pick(*kinds):
            nonlocal was_released
            found = [item for item in self.items.copy() if isinstance(item.thing, kinds)]
            if not found:
                raise NothingToUse
            item = chance.choice(found)
            used.extend([item, *item.needs])
            was_released |= any(each.is_gone for each in used)
            return item

        try:
            made = step(self, chance, pick)
        except NothingToUse:
            return
        except cl.ReleasedError:
            assert any(item.is_released for item in used), "nothing had been released"
            self.refusals += 1
            return
        except (KeyboardInterrupt, MemoryError):
            self.unfinished = used
            raise
        assert step in (release, drop) or not was_released, "a released object was accepted"
        if made:
            self.items.append(made)
            del self.items[:-MOST_OBJECTS]

    def check_all(self):
        for item in self.items:
            if isinstance(item.thing, DATA) and not item.is_released:
                self.compare(item)

    def compare(self, item):
        with item.lock:
            if isinstance(item.thing, cl.Array):
                found = item.thing.get()
            else:
                found = np.empty(item.model.shape, "int32")
                item.home.read(item.thing, found)
            np.testing.assert_array_equal(found, item.model)
        self.checks += 1


class NothingToUse(Exception):
    pass


POINTERS = (cl.Buffer, cl.SVM, cl.Array)
STORAGE = (cl.Buffer, cl.SVM, cl.Image)
DATA = (*STORAGE, cl.Array)


def values(chance, shape):
    return np.arange(np.prod(shape), dtype="int32").reshape(shape) + chance.randrange(1000)


def new_queue(world, chance, pick):
    return Item(cl.Queue(profiling=chance.random() < 0.3))


def new_kernel(world, chance, pick):
    return Item(world.program.add.clone())


def new_data(world, chance, pick):
    home = pick(cl.Queue).thing._clone()
    model = values(chance, world.step * chance.randint(1, 4))
    kind = chance.choice(["buffer", "host", "array", "array", "svm", "image"])
    if kind == "array":
        return Item(cl.asarray(model, queue=home), home, model)
    if kind == "svm" and world.has_svm:
        return Item(cl.SVM.from_host(model, queue=home), home, model)
    if kind == "image" and world.has_images:
        model = model.reshape(2, -1, 4)
        return Item(cl.Image.from_host(model), home, model)
    return Item(cl.Buffer.from_host(model.copy(), copy=kind != "host"), home, model)


def new_part(world, chance, pick):
    whole = pick(*POINTERS)
    start = world.step * chance.randrange(len(whole.model) // world.step)
    if isinstance(whole.thing, cl.Buffer):
        part = whole.thing.sub_buffer(4 * start, whole.model[start:].nbytes)
    else:
        part = whole.thing[start:]
    return Item(part, whole.home, whole.model[start:], lock=whole.lock)


def write(world, chance, pick):
    item = pick(*DATA)
    new = values(chance, item.model.shape)
    with item.lock:
        if isinstance(item.thing, cl.Array):
            item.thing.set(new)
        else:
            item.home.write(item.thing, new.copy(), blocking=chance.random() < 0.3)
        item.model[...] = new


def fill(world, chance, pick):
    item, value = pick(cl.Buffer, cl.SVM), np.int32(chance.randrange(1000))
    with item.lock:
        event = item.home.fill(item.thing, value)
        item.model[...] = value
    return Item(event)


def copy(world, chance, pick):
    source = pick(cl.Buffer, cl.Array)
    with source.lock:
        if isinstance(source.thing, cl.Array):
            return Item(source.thing[::-1].copy(), source.home, source.model[::-1].copy())
        target = cl.Buffer(source.model.nbytes)
        source.home.copy(source.thing, target)
        return Item(target, source.home, source.model.copy())


def launch(world, chance, pick):
    kernel, item, amount = pick(cl.Kernel), pick(*POINTERS), chance.randrange(9)
    earlier = pick(cl.Event).thing if chance.random() < 0.3 else ()
    with item.lock:
        sizes = {"global_size": len(item.model), "queue": item.home}
        event = kernel.thing(item.thing, amount, **sizes, wait_for=earlier)
        item.model += amount
    return Item(event)


def prepare(world, chance, pick):
    """Bind a launch, or record it twice."""
    kernel, item, amount = pick(cl.Kernel), pick(*POINTERS), chance.randrange(9)
    size = len(item.model)
    with item.lock:  # it must not be mapped meanwhile
        if chance.random() < 0.5:
            thing = Bound(kernel.thing.bind(item.thing, amount, global_size=size, queue=item.home))
        else:
            thing = cl.Recording(item.home)
            for part in (amount - 1, 1):
                thing.launch(kernel.thing, item.thing, part, global_size=size)
    return Item(thing, item.home, item.model, lock=item.lock, needs=(kernel, item), amount=amount)


class Bound:
    def __init__(self, function):
        self.replay = function


def replay(world, chance, pick):
    item = pick(Bound, cl.Recording)
    with item.lock:
        item.thing.replay()
        item.model += item.amount


def behind_user_event(world, chance, pick):
    """Hold a write back, release something meanwhile, and let the write go."""
    item, go = pick(*STORAGE), cl.UserEvent()
    new = values(chance, item.model.shape)
    with item.lock:
        try:
            event = item.home.write(item.thing, new.copy(), blocking=False, wait_for=go)
            item.model[...] = new
            assert not event.done
            cl.Buffer(4).release()
        finally:
            go.complete()
    return Item(chance.choice([event, go]))


def change_mapped(world, chance, pick):
    item = pick(*STORAGE)
    dtype = ["int32"] if isinstance(item.thing, cl.Buffer) else []
    with item.lock:
        with item.thing.map(*dtype, queue=item.home) as view:
            np.testing.assert_array_equal(view, item.model)
            view += 1
        item.model += 1
    return Item(view)


def touch_old_view(world, chance, pick):
    pick(np.ndarray).thing.sum()


def read_and_forget(world, chance, pick):
    item = pick(*STORAGE)
    with item.lock:
        item.home.read(item.thing, np.empty(item.model.shape, "int32"), blocking=False)


def check(world, chance, pick):
    world.compare(pick(*DATA))


def wait(world, chance, pick):
    thing = pick(cl.Event, cl.Queue).thing
    if isinstance(thing, cl.Queue):
        thing.finish()
    elif chance.random() < 0.5:
        thing.wait()
    else:
        thing.add_callback(lambda event: event.wait())


def release(world, chance, pick):
    item = pick(*STORAGE, cl.Queue, cl.Kernel, cl.Event, cl.Recording)
    item.is_released = True
    item.thing.release()
    item.is_gone = True


def drop(world, chance, pick):
    item = pick(object)
    with contextlib.suppress(ValueError):  # another thread was first
        world.items.remove(item)
    if chance.random() < 0.3:
        item.cycle = item
    if chance.random() < 0.1:
        gc.collect()


STEPS = [new_queue, new_kernel, new_data, new_data, new_part, write, fill, copy, launch, launch]
STEPS += [prepare, replay, behind_user_event, change_mapped, touch_old_view, read_and_forget]
STEPS += [check, check, wait, release, drop]
