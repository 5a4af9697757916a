"""The manual's Sphinx settings. Building it needs neither a network nor an OpenCL driver."""

import sys
from pathlib import Path

import pyocl

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "pyocl"
release = pyocl.__version__
copyright = "The pyocl authors"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
extensions += ["api_reference", "api_links", "example_sources", "short_cells"]
nitpicky = True
default_role = "py:obj"
highlight_language = "python"
myst_heading_anchors = 4
smartquotes = False

autodoc_member_order = "groupwise"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    # Members of private base classes are shown, and those of these classes are not.
    "inherited-members": "object, tuple, int, BaseException, Enum, Flag, Protocol",
}
autosummary_generate = False
python_use_unqualified_type_names = True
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
