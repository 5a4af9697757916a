"""Files, text, questions about arrays, and loops over Python functions."""

from pyocl.array._utilities.files import NpzFile as NpzFile
