"""The files and folders that docs/architecture.md names exist."""

import re

from paths import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
PATH = r"(?:\w+/)*\w+(?:/|\.(?:py|cl|c|h)\b)"


def paths_in_diagram(text):
    """An indented name lies in the last folder that is not indented."""
    parent = ""
    for line in re.search(r"```text\n(.*?)```", text, re.S)[1].splitlines():
        for name in re.findall(PATH, line):
            if line.startswith(" "):
                yield parent + name
            else:
                yield (parent := name)


def missing(paths):
    return [
        path for path in paths if not any((top / path).exists() for top in (ROOT / "pyocl", ROOT))
    ]


def test_the_diagram_names_what_exists():
    paths = list(paths_in_diagram(PAGE))
    assert "_core/queues/" in paths
    assert missing(paths) == []


def test_the_text_names_what_exists():
    paths = re.findall(f"`({PATH})`", PAGE)
    assert "_native/launch.c" in paths
    assert missing(paths) == []


def test_a_name_in_the_wrong_folder_is_noticed():
    diagram = "```text\n_core/  objects\n    queues/  sort/\n```"
    assert missing(paths_in_diagram(diagram)) == ["_core/sort/"]
