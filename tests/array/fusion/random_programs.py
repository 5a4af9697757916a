"""Seeded random array programs. For a long run: ``python random_programs.py 0 500``.

A program is a loop whose body grows by one statement at a time. A statement stays if NumPy can run
the whole program with it, and the values stay tame. Names tell what may happen to a variable:

- ``v``: lives across rounds, and is bound anew only to the same shape and dtype;
- ``t``: made in the body, and may be bound to anything or deleted;
- ``f``: never bound anew, since a launch, a buffer or the host holds it too.

Operations that round differently from NumPy's only feed results that are compared loosely. In an
``inexact`` program they go anywhere, and only the comparison with the unfused run is made.
"""

import argparse
import math
import random
import re
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from program_runners import Host, check, differences

import pyocl as cl

ROUNDS = 8
TAME = 1e4
OTHER_DTYPES = ("float64", "float64", "int32", "int32", "int64", "int8", "uint8", "float16")
ROUNDING = ("xp.sin({})", "xp.tanh({})", "xp.exp(-abs({}))", "xp.sqrt(abs({}))", "({} / 3)")
ROUNDING += ("xp.log1p(abs({}))", "((abs({}) + 1) ** -1.5)")


class Unsuitable(Exception):
    """The draw makes no valid statement."""


@dataclass(frozen=True)
class Program:
    title: str
    start: tuple[str, ...]
    body: tuple[str, ...]
    inexact: bool
    threads: int
    kinds: tuple[str, ...] = ()

    def source(self):
        lines = [*self.start, f"for r in range({ROUNDS}):"]
        lines += [f"    {line}" for each in self.body or ["pass"] for line in each.splitlines()]
        return "\n    ".join(["def program(xp, on):", *lines, "return locals()"])

    def function(self):
        scope = {"np": np}
        exec(self.source(), scope)
        return scope["program"]

    def script(self):
        return (
            f"# {self.title}\nimport sys\nsys.path.insert(0, {str(Path(__file__).parent)!r})\n"
            f"import numpy as np\nfrom program_runners import check\n\n{self.source()}\n\n"
            f"check(program, with_numpy={not self.inexact}, threads={self.threads})\n"
        )

    def check(self):
        try:
            check(self.function(), not self.inexact, self.threads)
        except Exception as error:
            raise AssertionError(f"{error}\n\n{self.script()}") from error

    def on_numpy(self):
        """Return the variables at the end. Raise `Unsuitable` unless the values are useful."""
        host = Host()
        variables = strictly(self.function(), np, host)
        arrays = {name: value for name, value in variables.items() if name[0] in "vtf"}
        for value in [*arrays.values(), *(value for _, value, _ in host.kept)]:
            need(np.abs(value, dtype=float).max(initial=0) < TAME)
        need(all(is_varied(x) for name, x in arrays.items() if name[0] != "t" and name != "f2"))
        return variables

    def is_well_defined(self):
        """NumPy does not copy the source of every assignment that overlaps its target."""
        copying = (re.sub(r"(?m)\] = (.*)", r"] = np.array(\1)[()]", each) for each in self.body)
        results = (Host().run(each.function()) for each in (self, replace(self, body=(*copying,))))
        return not any(differences(*results, bitwise=True))

    def shortened(self):
        """Return this failing program without the statements that its failure does not need."""
        program = self
        for index in reversed(range(len(self.body))):
            shorter = replace(program, body=program.body[:index] + program.body[index + 1 :])
            try:
                shorter.on_numpy()
                shorter.check()
            except Unsuitable:
                pass
            except AssertionError:
                program = shorter
        return program


def need(condition):
    if not condition:
        raise Unsuitable


def is_varied(x):
    """Among equal values, one that is read from the wrong place does not show."""
    return len(np.unique(x.flat[:100])) >= (8 if x.dtype.kind == "f" else 3)


def subscripted(view):
    return view if view.endswith("]") else f"{view}[...]"


def strictly(function, *arguments):
    with np.errstate(all="raise"), warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return function(*arguments)
        except (ArithmeticError, IndexError, NameError, TypeError, ValueError, Warning) as error:
            raise Unsuitable from error


class Expressions:
    """Draws source text over the variables of a NumPy run."""

    def __init__(self, rng, dtypes, fp64, inexact):
        self.rng, self.dtypes, self.fp64, self.inexact = rng, dtypes, fp64, inexact
        self.variables = {}

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def value(self, text):
        value = strictly(eval, text, {"np": np, **self.variables})
        need(self.fp64 or getattr(value, "dtype", None) != np.float64)
        return value

    def name(self, initials="vtf", where=lambda x: x.ndim):
        names = [n for n, x in sorted(self.variables.items()) if n[0] in initials and where(x)]
        need(names)
        # Temporaries are the likeliest to be still uncomputed.
        return self.rng.choices(names, [3 if name[0] == "t" else 1 for name in names])[0]

    def scalar(self, dtype):
        if self.chance(0.15):
            return f"np.{self.pick(*self.dtypes)}({self.pick('2', 'r % 3', '1 + r % 2')})"
        if dtype.kind == "f" or self.chance(0.1):
            return self.pick("0.3", "-0.7", "(0.1 * r)", "(1 / (r + 2))", "2", "(r % 3 - 1)")
        return self.pick("1", "2", "3", "(r % 3)")

    def position(self, n):
        return self.pick(f"r % {n}", f"-1 - r % {n}", str(self.rng.randrange(n)))

    def slice(self, n, length):
        """Return a slice that takes ``length`` of ``n`` elements."""
        step = self.pick(1, 1, 1, 2, 3, -1, -2)
        if (length - 1) * abs(step) >= n:
            step = 1 if step > 0 else -1
        span = (length - 1) * abs(step) + 1
        if step == 1 and span < n and self.chance(0.3):
            return f"r % {n - span + 1}:r % {n - span + 1} + {span}"
        low = self.rng.randint(0, n - span)
        if step > 0:
            return f"{low or ''}:{low + span if low + span < n else ''}" + f":{step}" * (step > 1)
        return f"{low + span - 1}:{low - 1 if low else ''}:{step}"

    def view(self, shape, name=None):
        """Return a view, or an element, of exactly this shape."""
        axes = [n for n in shape if n > 1]
        for _ in range(20):
            text = name or self.name(where=lambda x: x.ndim >= len(axes))
            sides = self.variables[text].shape
            if sides == shape and self.chance(0.7):
                return text
            if len(sides) > 1 and self.chance(0.2):
                text, sides = f"{text}.T", sides[::-1]
            if not sides or len(sides) < len(axes):
                continue
            sliced = sorted(self.rng.sample(range(len(sides)), len(axes)))
            lengths = dict(zip(sliced, axes, strict=True))
            if all(sides[axis] >= length for axis, length in lengths.items()):
                key = [
                    self.slice(n, lengths[axis]) if axis in lengths else self.position(n)
                    for axis, n in enumerate(sides)
                ]
                if shape and not axes:
                    key.append("...")
                text = f"{text}[{', '.join(key)}]"
                if 1 in shape:
                    text += f"[{', '.join(':' if n > 1 else 'None' for n in shape)}]"
                return text
        raise Unsuitable

    def part(self, name):
        """Return the shape of some view of a variable."""
        shape = self.variables[name].shape
        if len(shape) > 1 and self.chance(0.25):
            shape = shape[1:]
        if self.chance(0.5):
            return shape
        return tuple(min(n, max(2, self.pick(n, n - 1, n - 2, n // 2))) for n in shape)

    def shape(self):
        return self.part(self.name())

    def operand(self, shape, depth):
        """Return an expression that broadcasts to ``shape``."""
        if shape and self.chance(0.25):
            shape = self.pick(shape[1:], (*shape[:-1], 1), ())
        return self.expression(shape, depth)

    def condition(self, shape, depth=0):
        x = self.expression(shape, depth)
        other = self.operand(shape, 0) if self.chance(0.4) else self.scalar(self.value(x).dtype)
        return f"({x} {self.pick('<', '>', '>', '>=', '!=')} {other})"

    def expression(self, shape, depth):
        return self.computed(shape, depth) if depth > 0 else self.view(shape)

    def computed(self, shape, depth=2):
        """Return an expression whose value has memory of its own."""
        for _ in range(10):
            try:
                text = self.operation(shape, depth)
                value = self.value(text)
                need(value.shape == shape and np.abs(value, dtype=float).max() < TAME)
            except Unsuitable:
                continue
            return text
        raise Unsuitable

    def operation(self, shape, depth):
        x = self.expression(shape, depth - 1)
        dtype = self.value(x).dtype
        y = self.scalar(dtype) if self.chance(0.4) else self.operand(shape, depth - 2)
        if self.chance(0.55):
            operators = {"f": "++--*", "b": "&|^*"}.get(dtype.kind, "++--*&^")
            return "({1} {0} {2})".format(self.pick(*operators), *self.rng.sample([x, y], 2))
        if self.inexact and dtype.kind == "f" and self.chance(0.5):
            return self.pick(*ROUNDING).format(x)
        forms = [
            lambda: f"xp.where({self.condition(shape)}, {x}, {y})",
            lambda: f"xp.{self.pick('maximum', 'minimum')}({x}, {y})",
            lambda: f"xp.clip({x}, {0 if dtype.kind == 'u' else -2}, 3)",
            lambda: self.cast(x, self.pick(*self.dtypes)),
            lambda: self.pick("(-{})", "abs({})", "xp.square({})", "{}.copy()").format(x),
            lambda: f"({x} {self.pick('//', '%')} 3)" if dtype.kind in "iu" else f"({x} * {y})",
            lambda: self.condition(shape, depth - 1),
        ]
        if shape:
            axis = self.rng.randrange(len(shape))
            forms.append(lambda: f"xp.roll({x}, {self.pick('1', '-1', 'r % 2')}, {axis})")
        if dtype.kind == "f":
            forms.append(lambda: f"({x} * 1j + {y}).{self.pick('real', 'imag', 'conj().imag')}")
        if shape and depth > 1:
            forms += [lambda: self.rearranged(shape, depth - 1)] * 2
        return self.pick(*forms)()

    def rearranged(self, shape, depth):
        """Return a view of a result that has no name."""
        n, *rest = shape
        forms = [
            lambda: f"{self.computed(shape[::-1], depth)}.T",
            lambda: f"{self.computed(shape, depth)}[::-1]",
            lambda: f"{self.computed((n + 1, *rest), depth)}[1:]",
            lambda: f"{self.computed(shape, depth)}[None][0]",
            lambda: f"{self.computed(shape[::-1], depth)}.reshape({shape})",
            lambda: f"{self.computed((math.prod(shape),), depth)}.reshape({shape})",
        ]
        return self.pick(*forms)()

    def cast(self, x, dtype):
        """A float beyond an integer's range converts differently from device to device."""
        if self.value(x).dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            x = f"xp.clip({x}, 0, 9)"
        return f"{x}.astype('{dtype}')"

    def of_dtype(self, shape, dtype, depth=2):
        x = self.expression(shape, depth)
        return x if self.value(x).dtype == dtype else self.cast(x, dtype)

    def summable(self, shape):
        """Small whole numbers add up exactly in any order."""
        x = self.expression(shape, self.pick(0, 1, 2))
        if self.inexact or self.value(x).dtype.kind != "f":
            return x
        return f"xp.rint(xp.clip({self.of_dtype(shape, 'float32', 1)}, -3, 3))"

    def target(self, dtype=None):
        """Return a view to write to, with its shape and dtype."""
        name = self.name(where=lambda x: x.ndim and dtype in (None, x.dtype.name))
        shape = self.part(name)
        text = self.view(shape, name)
        return text, shape, self.variables[name].dtype


class Statements(Expressions):
    """Each method named in `KINDS` draws one statement, or a few that belong together."""

    def label(self):
        return f"f'statement {self.count} in round {{r}}'"

    def bind(self, text):
        self.value(text)
        name = f"t{self.rng.randrange(6)}"
        # Some values must die unread, but one that is never read proves nothing.
        is_kept = name in self.variables and self.chance(0.6)
        return f"on.keep({self.label()}, {name})\n" * is_kept + f"{name} = {text}"

    def observed(self, write, target, probability=0.4):
        """A wrong write shows only if it is read before the next one."""
        if not self.chance(probability):
            return write
        return f"{write}\non.keep({self.label()}, {target}.copy())"

    def chain(self):
        return self.bind(self.computed(self.shape(), self.pick(1, 2, 3, 4)))

    def alias(self):
        name = self.name()
        n, *rest = self.variables[name].shape
        # Splitting an axis gives a view whatever the layout, which differs between the libraries.
        split = f"{name}.reshape({(2, n // 2, *rest)})" if len(rest) < 2 else f"{name}.T"
        return self.bind(self.pick(name, split, self.view(self.part(name), name)))

    def element(self):
        return self.bind(self.view(()))

    def rebind(self):
        name = self.name("v")
        x = self.variables[name]
        other = self.name("vt", lambda y: (y.shape, y.dtype) == (x.shape, x.dtype))
        if other != name and self.chance(0.3):
            return f"{name}, {other} = {other}, {name}"
        return f"{name} = {self.of_dtype(x.shape, x.dtype)}"

    def delete(self):
        return f"del {self.name('t', lambda x: True)}"

    def in_place(self):
        target, shape, dtype = self.target()
        operator = self.pick(*{"b": "|^", "f": "++--*"}.get(dtype.kind, "+-^"))
        source = self.scalar(dtype) if self.chance(0.2) else self.operand(shape, self.pick(0, 1, 2))
        return self.observed(f"{target} {operator}= {source}", target)

    def out(self):
        target, shape, _ = self.target()
        x, y = self.pick(target, self.expression(shape, 1)), self.operand(shape, 0)
        self.value(f"{x} + {y}")
        mask = f", where={self.condition(shape)}" if self.chance(0.2) else ""
        function = self.pick("add", "subtract", "multiply", "maximum")
        return self.observed(f"xp.{function}({x}, {y}, out={target}{mask})", target)

    def assign(self):
        target, shape, dtype = self.target()
        source = self.operand(shape, self.pick(0, 1, 2, 3))
        if dtype.kind != "f":
            source = self.of_dtype(shape, dtype)
        return self.observed(f"{subscripted(target)} = {source}", target)

    def assign_element(self):
        name = self.name()
        x = self.variables[name]
        source = self.pick("r % 3", self.of_dtype((), x.dtype, self.pick(0, 1)))
        return self.observed(f"{self.view((), name)} = {source}", name)

    def overlap(self):
        name = self.name(where=lambda x: x.ndim and is_varied(x))
        whole = self.variables[name]
        shape = tuple(max(n - self.pick(0, 1, 2), min(n, 2)) for n in whole.shape)
        target, x, y = (self.view(shape, name) for _ in range(3))
        written, read = self.value(target), self.value(x)
        need(np.may_share_memory(written, read) and not np.array_equal(written, read))
        write = self.pick(
            f"{subscripted(target)} = {x}",
            f"{subscripted(target)} = xp.maximum({x}, {y}) - 1",
            f"{subscripted(target)} = ({x} + {y}) {'* 0.4' if whole.dtype.kind == 'f' else '// 2'}",
            f"{target} -= {x}",
            f"xp.subtract(1, {x}, out={target})",
        )
        return self.observed(write, name, 1)

    def mask_read(self):
        shape = self.shape()
        return f"on.keep({self.label()}, {self.expression(shape, 1)}[{self.condition(shape)}])"

    def mask_write(self):
        target, shape, dtype = self.target()
        source = self.pick("r % 3", f"{self.of_dtype(shape, dtype, 1)}[mask]")
        operator = self.pick("=", "=", "+=")
        write = f"mask = {self.condition(shape)}\n{target}[mask] {operator} {source}"
        return self.observed(write, target)

    def mask_update(self):
        target, shape, dtype = self.target()
        other = self.of_dtype(shape, dtype, self.pick(0, 1))
        value = f"xp.maximum({target}[mask], {other}[mask]) - 1"
        write = self.pick(
            f"{target}[mask] = {value}",
            f"chosen = {value}\n{target}[mask] = chosen\non.keep({self.label()}, chosen)",
        )
        return self.observed(f"mask = {self.condition(shape)}\n{write}", target)

    def update_new(self):
        """A result is written before it has been computed, while another one reads it."""
        shape = self.shape()
        target = self.pick("new", "new", "new[::-1]", "new[None][0]")
        write = f"{self.pick(f'{target} -', f'{target} *', f'{target}[...] ')}= "
        source = self.pick("new[::-1] + 1", "old", self.of_dtype(shape, "float32", 1))
        lines = (
            f"new = {self.computed(shape, 1)}.astype('float32')",
            "old = new * 2",
            write + source,
        )
        return "\n".join([*lines, f"on.keep({self.label()}, {self.pick('new', 'old - new')})"])

    def long_chain(self):
        """Over the rounds, more operations than may be pending."""
        shape = self.shape()
        x, y = (self.of_dtype(shape, "float32", 0) for _ in range(2))
        loop = (
            f"for _ in range(9): a, b = b, {self.pick('a * 0.5 - b * 0.25', 'xp.minimum(-a, b)')}"
        )
        return f"a, b = {x} + 1, {y} + 1\n{loop}\non.keep({self.label()}, b)"

    def indices(self, n):
        """Distinct ones, since NumPy does not say which of two writes to an element lasts."""
        side = len(self.variables["order"])
        need(n >= side)
        return self.pick("order", "order[::-2]", f"(order[:3] + r) % {n}", "order - " + str(side))

    def gather(self):
        shape = self.shape()
        axis = self.rng.randrange(len(shape))
        x = self.expression(shape, self.pick(0, 1))
        return self.bind(f"{x}[{':, ' * axis}{self.indices(shape[axis])}]")

    def scatter(self):
        name = self.name()
        x = self.variables[name]
        target = f"{name}[{self.indices(len(x))}]"
        source = self.of_dtype(self.value(target).shape, x.dtype, self.pick(0, 1))
        return self.observed(f"{target} {self.pick('=', '=', '+=')} {source}", name)

    def join(self):
        shape = self.shape()
        x, y = self.expression(shape, 1), self.expression(shape, 0)
        axis = self.rng.randrange(len(shape))
        need(math.prod(shape) <= self.variables["v0"].size)
        function = self.pick("concatenate", "stack") if len(shape) < 3 else "concatenate"
        return self.bind(f"xp.{function}([{x}, {y}], axis={axis})")

    def roll(self):
        shape = self.shape()
        x, axis = self.expression(shape, self.pick(0, 1)), self.rng.randrange(len(shape))
        rolled = f"xp.roll({x}, {self.pick('1', '-1', 'r - 3')}, {axis})"
        return self.bind(self.pick(rolled, f"{rolled} - {self.view(shape)}"))

    def create(self):
        x = self.name()
        return self.bind(self.pick(f"xp.zeros_like({x})", f"xp.full_like({x}, r)", f"{x}.copy()"))

    def reduce(self):
        shape = self.shape()
        axis = self.pick(None, *range(len(shape)))
        method = self.pick("sum", "sum", "sum", "max", "min", "any", "argmax")
        x = self.summable(shape) if method == "sum" else self.computed(shape)
        return self.bind(f"{x}.{method}(axis={axis}{self.pick('', '', ', keepdims=True')})")

    def cumsum(self):
        shape = self.shape()
        return self.bind(
            f"xp.cumsum({self.summable(shape)}, axis={self.rng.randrange(len(shape))})"
        )

    def matmul(self):
        shape = self.shape()
        need(len(shape) == 2)
        right = self.pick(shape[::-1], shape[1:])
        return self.bind(f"{self.summable(shape)} @ {self.summable(right)}")

    def rounded(self):
        shape = self.shape()
        x = self.pick(*ROUNDING).format(f"xp.clip({self.of_dtype(shape, 'float32', 1)}, -4, 4)")
        text = self.pick(f"{x} * 0.3 + 1", f"{x}.sum(axis=-1)", f"{x}.mean()")
        return f"on.keep_rounded({self.label()}, {text})"

    def keep(self):
        return f"on.keep({self.label()}, {self.name('t', lambda x: True)})"

    def read(self):
        x = self.pick(self.name(), f"{self.view(())}.item()", self.computed(self.shape(), 1))
        return f"on.read({self.label()}, {x})"

    def wait(self):
        return f"on.wait({self.pick('finish', 'marker', 'flush', 'barrier')!r})"

    def around(self, write, target):
        """A result that reads the target is made just before the write, and is used after it."""
        if self.chance(0.25):
            return write
        reader = self.pick(f"{target} + {target}", f"{target} * 2 + 1", f"{target}[::-1] - 1")
        return f"before = {reader}\n{write}\non.keep({self.label()}, before)"

    def kernel(self):
        target, shape, _ = self.target("float32")
        source = f"{self.computed(shape, 1)}.astype('float32')"
        return self.around(f"on.kernel({target}, {source}, r % 3)", target)

    def launch(self):
        return self.around("bound()", "f0")

    def replay(self):
        return self.around("replay()", self.pick("f0", "f1"))

    def kernel_on_other_queue(self):
        source = f"{self.computed(self.variables['f1'].shape, 1)}.astype('float32')"
        return self.around(f"on.kernel_on_other_queue(f1, {source}, r % 3)", "f1")

    def other_queue(self):
        return self.bind(f"on.through_other_queue({self.expression(self.shape(), 1)})")

    def held_buffer(self):
        return self.around("overwrite(r % 3)", "f2")

    def new_buffer(self):
        fresh = f"t6 = {self.computed(self.shape(), 1)}.astype('float32')"
        return f"{fresh}\n{self.around('on.buffer_writer(t6)(r % 3)', 't6')}"

    def shared(self):
        write = f"f3 -= {self.of_dtype(self.variables['f3'].shape, 'float32', 1)}\n"
        touch = f"on.touch_shared({self.label()}, {self.pick('finish', 'marker')!r}, r % 3)"
        return write * self.chance(0.5) + self.around(touch, "f3")

    def set(self):
        target, shape, dtype = self.target()
        source = self.pick(f"np.full({shape}, r % 3, '{dtype}')", self.of_dtype(shape, dtype, 1))
        return self.around(f"on.set({target}, {source})", target)

    def blas(self):
        target, shape, dtype = self.target(self.pick("float32", *{"float64"} & {*self.dtypes}))
        calls = f"on.axpy({self.of_dtype(shape, dtype, 1)}, {target})", f"on.scale({target})"
        return self.around(self.pick(*calls), target)

    def solve(self):
        b = self.of_dtype(self.variables["f0"].shape, "float32")
        return f"on.keep_rounded({self.label()}, on.solve({b}))"

    def thread(self):
        return self.bind(f"on.in_thread(lambda: {self.computed(self.shape())})")


KINDS = {
    "chain": 8, "alias": 3, "element": 1, "rebind": 3, "delete": 2, "create": 1,
    "in_place": 4, "out": 2, "assign": 3, "assign_element": 1, "overlap": 3,
    "mask_read": 1, "mask_write": 1, "gather": 1, "scatter": 1, "join": 1, "roll": 1,
    "reduce": 3, "cumsum": 1, "matmul": 1, "rounded": 1, "keep": 4, "read": 1, "wait": 1,
    "kernel": 1, "launch": 1, "replay": 1, "kernel_on_other_queue": 1, "other_queue": 1,
    "held_buffer": 1, "new_buffer": 1, "shared": 1, "set": 1, "blas": 1, "solve": 1,
    "thread": 1, "mask_update": 1, "update_new": 2, "long_chain": 1,
}  # fmt: skip
"""How often each kind is drawn before any is drawn again."""


def generate(seed, statements=40, *, side=6, fp64=True, inexact=False, threads=1, kinds=KINDS):
    """Return a program whose matrices have ``side`` rows."""
    rng = random.Random(seed)
    others = [each for each in OTHER_DTYPES if fp64 or each != "float64"]
    dtypes = "float32", rng.choice(others), rng.choice(others)
    matrix, vector = (side, side + 2), (2 * side + 4,)
    arrays = [(matrix, dtypes[0]), (matrix, dtypes[0]), (matrix, dtypes[1])]
    arrays += [((side * (side + 2),), dtypes[1]), ((3, side, 4), dtypes[2])]
    start = [
        *(f"v{i} = on.data({seed + i}, {s}, '{dtype}')" for i, (s, dtype) in enumerate(arrays)),
        *(f"f{i} = on.data({seed + 5 + i}, {vector}, 'float32')" for i in range(3)),
        f"f3 = on.share({seed + 8}, {vector})",
        f"order = on.permutation({seed}, {side})",
        "bound, replay, overwrite = on.bind(f0, f1), on.record(f0, f1), on.buffer_writer(f2)",
    ]
    title = f"seed {seed}, {statements} statements, side {side}"
    draw = Statements(rng, dtypes, fp64, inexact)
    while True:
        program, deck = Program(title, (*start,), (), inexact, threads), []
        draw.variables = program.on_numpy()
        while len(program.body) < statements:
            deck = deck or rng.sample([*kinds], sum(kinds.values()), counts=kinds.values())
            kind, draw.count = deck.pop(), len(program.body)
            for _ in range(20):
                try:
                    body = *program.body, getattr(draw, kind)()
                    longer = replace(program, body=body, kinds=(*program.kinds, kind))
                    program, draw.variables = longer, longer.on_numpy()
                    break
                except Unsuitable:
                    continue
        if program.is_well_defined():
            return program


def varied(seed, statements=40):
    """Return a program for the current device. The seed also chooses the variant."""
    return generate(
        seed,
        statements,
        side=370 if seed % 7 == 6 else (6, 9, 34)[seed % 3],
        fp64=cl.current_queue().device.has_fp64,
        inexact=seed % 4 == 3,
        threads=3 if seed % 5 == 4 else 1,
    )


def main():
    parser = argparse.ArgumentParser(description="Check the programs of a range of seeds.")
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, help="the seed after the last")
    parser.add_argument("--statements", type=int, default=40)
    parser.add_argument("--show", action="store_true", help="print the programs, and run none")
    parser.add_argument("--shorten", action="store_true", help="cut a failing program down")
    options, failed = parser.parse_args(), []
    for seed in range(options.first, options.stop):
        program = varied(seed, options.statements)
        print(program.script() if options.show else program.title, flush=True)
        if options.show:
            continue
        try:
            program.check()
        except AssertionError as error:
            print(error, flush=True)
            failed.append(seed)
            if options.shorten:
                print(program.shortened().script(), flush=True)
    return f"failed seeds: {failed}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
