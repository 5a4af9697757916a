"""The exit statuses that the commands share."""

FINE, FAILED, BAD_INPUT = 0, 1, 2
# As a shell reports a process that a signal ended: this plus the signal's number.
SIGNALLED = 128
INTERRUPTED, PIPE_CLOSED = SIGNALLED + 2, SIGNALLED + 13
