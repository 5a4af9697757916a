"""With no driver at all, pyocl imports, and its first use says what to install."""

import sys

import pyocl as cl

try:
    queue = cl.current_queue()
except cl.NoDeviceError as error:
    print(f"NoDeviceError, as expected: {error}")
    if "install" not in str(error).lower():
        sys.exit("the error does not say what to install")
else:
    sys.exit(f"expected no device, but found {queue.device}")
