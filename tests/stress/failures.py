"""Commands on three queues wait for one slow kernel, each other and user events, which may fail."""

import contextlib
import random

import numpy as np

import pyocl as cl

BEHIND = cl.ExecStatusErrorForEventsInWaitList
MOST_GATES = 3

program = cl.Program("""
    kernel void slow(global int *a, int n) {
        int s = 0;
        for (int i = 0; i < n; i++) s = s * 3 + (s >> 2) + i;
        if (s == 12345) a[1] = s;
        if (get_global_id(0) == get_global_size(0) - 1) a[0] = 1;
    }
    kernel void count(global int *a) { a[0] += 1; }
""")
device = cl.current_queue().device
STEPS = 1 if "Oclgrind" in device.name else 30_000  # llvmpipe ends longer loops
ITEMS = 2048 if "llvmpipe" in device.name else 256
CAN_REORDER = cl.QueueFlags.OUT_OF_ORDER in device.queue_on_host_properties


def zeros():
    return cl.Buffer.from_host(np.zeros(2, "int32"))


def first_of(buffer, queue):
    """Each failed user event may be reported once before the queue works again."""
    host = np.full(2, -1, "int32")
    for _ in range(MOST_GATES + 1):
        with contextlib.suppress(BEHIND):
            queue.read(buffer, host)
            return host[0]
    raise AssertionError("the queue stays failed")


class Trial:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.queues = [cl.Queue()]
        self.queues += [cl.Queue(out_of_order=CAN_REORDER and chance.random() < 0.3) for _ in "ab"]
        self.flag, self.counters = zeros(), [zeros() for _ in range(8)]
        slow = program.slow(self.flag, STEPS, global_size=ITEMS, queue=self.queues[0])
        self.queues[0].flush()
        self.events, self.launches = [slow], []
        self.after_slow = [slow, self.queues[0]]
        self.unset = [cl.UserEvent() for _ in range(chance.randint(1, MOST_GATES))]
        self.failed = []

    def set_one(self):
        gate = self.unset.pop(self.chance.randrange(len(self.unset)))
        if self.chance.random() < 0.7:
            gate.fail()
            self.failed.append(gate)
        else:
            gate.complete()

    def look(self):
        with contextlib.suppress(BEHIND, cl.WaitTimeout):
            self.chance.choice(self.queues).finish(0)

    def enqueue(self):
        chance, queue = self.chance, self.chance.choice(self.queues)
        awaited = chance.choices(self.events, k=chance.randint(0, 2))
        awaited += chance.choices(self.unset, k=chance.randint(0, 2)) if self.unset else []
        chance.shuffle(awaited)
        with contextlib.suppress(BEHIND):
            if chance.random() < 0.7:
                counter = self.counters.pop()
                event = program.count(counter, global_size=1, queue=queue, wait_for=awaited)
                self.launches.append((event, counter, awaited))
            else:
                event = chance.choice([queue.marker, queue.barrier])(awaited)
            self.events.append(event)
            if any(each in self.after_slow for each in [queue, *awaited]):
                self.after_slow += [event] if queue.out_of_order else [event, queue]

    def run(self):
        """Returns how many launches had to be cancelled."""
        for _ in range(self.chance.randint(2, 8)):
            steps = [self.enqueue] * 5 + [self.look] + [self.set_one] * bool(self.unset)
            self.chance.choice(steps)()
        while self.unset:
            self.set_one()
        for queue in reversed(self.queues):
            if queue in self.after_slow:
                assert first_of(self.flag, queue) == 1, "a read passed the slow kernel"
        cancelled = 0
        for event, counter, awaited in self.launches:
            if any(gate in awaited for gate in self.failed):
                cancelled += 1
                assert event.status < 0
                assert first_of(counter, event.queue) == 0, "a cancelled launch ran"
            elif event.status >= 0:
                event.wait()
                assert first_of(counter, self.queues[0]) == 1
        return cancelled
