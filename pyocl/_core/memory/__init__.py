"""Buffers, mapping, images, samplers, shared virtual memory and pipes."""

from pyocl._core.memory import host_memory as host_memory, operand as operand, pressure as pressure
from pyocl._core.memory.buffer import (
    Buffer as Buffer,
    check_copy as check_copy,
    check_fill as check_fill,
    fill_pieces as fill_pieces,
    in_parent as in_parent,
    sub_buffer_alignment as sub_buffer_alignment,
)
from pyocl._core.memory.host_memory import (
    is_pinned as is_pinned,
    lasting_bytes as lasting_bytes,
    pinned_bytes as pinned_bytes,
    works_in_host_memory as works_in_host_memory,
)
from pyocl._core.memory.image import Image as Image, type_name as type_name
from pyocl._core.memory.image_format import (
    ImageFormat as ImageFormat,
    supported_formats as supported_formats,
)
from pyocl._core.memory.mapping import (
    require_unmapped as require_unmapped,
    require_unmapped_addresses as require_unmapped_addresses,
)
from pyocl._core.memory.memory_object import Memory as Memory, note_use as note_use
from pyocl._core.memory.operand import (
    UNPREPARED as UNPREPARED,
    DeviceData as DeviceData,
    Location as Location,
    copy_elements as copy_elements,
    empty_like as empty_like,
    keep_argument as keep_argument,
    keep_array_argument as keep_array_argument,
    kept_argument as kept_argument,
    locate as locate,
    slow_path_reasons as slow_path_reasons,
)
from pyocl._core.memory.pipe import Pipe as Pipe
from pyocl._core.memory.pressure import MemoryUsage as MemoryUsage
from pyocl._core.memory.region import Region as Region
from pyocl._core.memory.sampler import Sampler as Sampler
from pyocl._core.memory.svm import (
    SVM as SVM,
    require_svm as require_svm,
    whole_allocation as whole_allocation,
)
