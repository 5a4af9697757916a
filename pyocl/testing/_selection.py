"""Which devices a run uses, and what its test ids call them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from pyocl._core.devices import Device, devices, quirks, suitable_devices

LONGEST_ID = 40
_NOISE = re.compile(r"\((?:r|tm)\)|@.*|\(llvm .*|\b(?:opencl|cpu|processor)\b")


def selected(wishes: Sequence[str] | None) -> dict[str, Device]:
    """The devices that suit any of ``wishes``, or else PYOCL_DEVICE, by id. Never empty."""
    if wishes:
        suitable = [each for wish in wishes for each in suitable_devices(wish, "--pyocl-device")]
    else:
        suitable = list(suitable_devices(os.environ.get("PYOCL_DEVICE", "")))
    # All are named, so that a device keeps its id when the choice is narrowed.
    everything = devices()
    names = [
        (quirks.of(each.platform).alias or each.platform.name, each.name) for each in everything
    ]
    return {
        name: device
        for name, device in zip(unique_ids(names), everything, strict=True)
        if device in suitable
    }


def unique_ids(names: Sequence[tuple[str, str]]) -> list[str]:
    """An id for each platform's and device's name, which needs no quoting in a shell or -k."""
    plain = [_short_name(*pair) for pair in names]
    return [
        f"{name}.{plain[:index].count(name)}" if plain.count(name) > 1 else name
        for index, name in enumerate(plain)
    ]


def _short_name(platform: str, device: str) -> str:
    words = dict.fromkeys([*_words(platform)[:1], *_words(device)])
    name = "-".join(words) or "device"
    return name if len(name) <= LONGEST_ID else name[: LONGEST_ID + 1].rsplit("-", 1)[0]


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", _NOISE.sub(" ", name.lower()))
