"""The names of NumPy that have no meaning on a device, by reason."""

NAMES = {
    "an array holds no strings": "char strings",
    "an array holds no dates": """
        busday_count busday_offset busdaycalendar datetime_as_string datetime_data is_busday isnat
    """,
    "an array holds no Python objects; see xp.vectorize": "frompyfunc",
    "no device has extended precision": "complex192 complex256 float96 float128",
    "an array has no subclasses; use a 2-d array and @": "asmatrix bmat matrix",
    "an array has no mask; pass where=, or use NaN": "ma",
    "fields are no attributes; use a structured dtype and x['name']": "rec recarray record",
    "it works in the host's memory": """
        ctypeslib f2py getbufsize memmap nditer nested_iters setbufsize
    """,
    "the device reports no floating-point errors": "geterrcall seterrcall",
    "it is about NumPy's own installation": "core get_include info show_config show_runtime test",
}


def reason_for(name: str) -> str | None:
    return next((reason for reason, names in NAMES.items() if name in names.split()), None)
