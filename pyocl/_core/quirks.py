"""What particular drivers get wrong, so that no other module needs to know a vendor's name."""

from __future__ import annotations


def kernel_name(reported: str) -> str:
    """The name in the source. PoCL prefixes a kernel that is named like a built-in function."""
    return reported.removeprefix("_cl_")


def platform_aliases(platform_version: str) -> str:
    """Names that people use for a platform, but that are not in its own name."""
    return "pocl" if "pocl" in platform_version.lower() else ""
