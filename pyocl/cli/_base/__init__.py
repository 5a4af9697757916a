"""What the commands share."""

from pyocl.cli._base import exit_status as exit_status, output as output
from pyocl.cli._base.job import Job as Job, Launch as Launch, T as T, launch as launch
from pyocl.cli._base.messages import (
    BAD_INPUT as BAD_INPUT,
    counted as counted,
    describe as describe,
)
from pyocl.cli._base.output import replacing as replacing
