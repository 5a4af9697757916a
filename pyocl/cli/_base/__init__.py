"""What the commands share."""

from pyocl.cli._base import exit_status as exit_status, output as output
from pyocl.cli._base.job import (
    BAD_INPUT as BAD_INPUT,
    Job as Job,
    Launch as Launch,
    T as T,
    describe as describe,
    launch as launch,
)
from pyocl.cli._base.output import replacing as replacing
