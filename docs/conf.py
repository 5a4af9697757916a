"""The manual's Sphinx settings. Building it needs neither a network nor an OpenCL driver."""

import sys
from pathlib import Path
from unittest.mock import MagicMock

import pyocl

sys.path.insert(0, str(Path(__file__).parent / "_ext"))
# The reference imports `pyocl.distributed`, which would otherwise need an MPI library and start it.
sys.modules["mpi4py"] = MagicMock()
sys.modules["mpi4py.MPI"] = sys.modules["mpi4py"].MPI

project = "pyocl"
release = pyocl.__version__
copyright = "The pyocl authors"

extensions = ["myst_parser", "api_reference", "api_links", "example_sources", "short_cells"]
nitpicky = True
default_role = "py:obj"
highlight_language = "python"
myst_heading_anchors = 4
smartquotes = False

add_module_names = True
maximum_signature_line_length = 88
python_display_short_literal_types = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"pyocl {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_sphinx = False
