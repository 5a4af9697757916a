"""The calls that ``functions.py`` times: a module for each section, with a list ``CALLS``.

A call is one line, such as ``lambda m, v: m.delete(v, 1)``. ``m`` is the library, and every other
parameter names one of ``functions.INPUTS``. A call that returns None is judged by its inputs, and
one that mentions ``random`` by its shape alone.
"""
