"""The compiled module: every OpenCL function and constant, and pyocl's own C helpers."""

try:
    from pyocl._native._cffi import ffi, lib
except ModuleNotFoundError as error:
    if error.name != f"{__name__}._cffi":
        raise ImportError("pyocl needs cffi, which is missing; run `pip install cffi`") from error
    raise ImportError(
        f"pyocl's native module is not built in {__path__[0]}. In a checkout, run "
        "`pip install -e .`; to use an installed copy, start Python from another folder."
    ) from error

__all__ = ["ffi", "lib"]
