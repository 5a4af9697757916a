"""Programs and kernels: launches, their geometry, record and replay, and tuning."""

from pyocl._core.kernels.kernel import (
    Kernel as Kernel,
    WorkGroupInfo as WorkGroupInfo,
    has_filler as has_filler,
)
from pyocl._core.kernels.launch import (
    Launch as Launch,
    library_launcher as library_launcher,
    prepacked as prepacked,
)
from pyocl._core.kernels.program import Program as Program, library_program as library_program
from pyocl._core.kernels.recording import Recording as Recording
from pyocl._core.kernels.sub_groups import SubGroupInfo as SubGroupInfo
from pyocl._core.kernels.tuning import Tuned as Tuned
