"""Run a kernel with the named fault and exit with 0, to show that the Oclgrind check can fail."""

import sys

import pyocl as cl

STATEMENTS = {
    "data race": "x[0] = get_global_id(0);",
    "Invalid write": "x[get_global_id(0) + 1] = 0;",
}

program = cl.Program(f"kernel void faulty(global int *x) {{ {STATEMENTS[sys.argv[1]]} }}")
program.faulty(cl.Buffer(4 * 4), global_size=4).wait()
# A new context reopens the log, which must not lose the report.
cl.Context([cl.current_queue().device])
