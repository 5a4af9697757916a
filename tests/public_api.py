"""Records pyocl's public API in public_api.txt. A break needs its upgrade step in CHANGELOG.md.

Each line of that file is ``name: fact``. Parentheses hold a signature, which may gain optional
parameters, and braces a set, which may gain members. All other text must stay as it is.
"""

import argparse
import ast
import re
import runpy
import sys
from pathlib import Path

RECORD = Path(__file__).with_suffix(".txt")
CHANGELOG = RECORD.parent.parent / "CHANGELOG.md"
HEADER = "# pyocl's public API. Only `python tests/public_api.py` writes this file.\n"
BROKEN = (
    "This breaks the promise that programs which follow the manual keep working. Restore what is "
    'listed or, if users gain by the break, give its upgrade step under "What you must do" in '
    "CHANGELOG.md, with the name's last part in backquotes:"
)
UNRECORDED = (
    "The public API has changed. If each of these is meant, record them with "
    "`python tests/public_api.py`:"
)


def parse(text):
    return dict(line.split(": ", 1) for line in text.splitlines() if line[:1] not in ("", "#"))


def _arguments(signature):
    """The positional parameters, the names that work as keywords, and the defaults as text."""
    found = ast.parse(f"def f{signature}: pass").body[0].args
    positional = [each.arg for each in found.posonlyargs + found.args]
    keyword_only = [each.arg for each in found.kwonlyargs]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    texts = [each and ast.unparse(each) for each in defaults]
    keywords = {*positional[len(found.posonlyargs) :], *keyword_only}
    return found, positional, keywords, dict(zip(positional + keyword_only, texts, strict=True))


def accepts_every_call(old, new):
    """Whether each call of the signature ``old`` means the same to ``new``."""
    before, places, keywords, defaults = _arguments(old)
    after, new_places, new_keywords, new_defaults = _arguments(new)
    if len(new_places) < len(places) or not keywords <= new_keywords:
        return False
    # A new parameter would take what `*args` or `**named`, such as a kernel's arguments, got.
    if before.vararg and not (after.vararg and len(new_places) == len(places)):
        return False
    if before.kwarg and not (after.kwarg and new_keywords == keywords):
        return False
    heirs = {name: name for name in keywords}
    for name, heir in zip(places, new_places, strict=False):
        if name != heir and (name in keywords or heir in defaults):
            return False
        heirs[name] = heir
    added = new_defaults.keys() - heirs.values()
    return all(new_defaults[name] for name in added) and all(
        defaults[name] in (None, new_defaults[heir]) for name, heir in heirs.items()
    )


def keeps(old, new):
    """Whether the fact ``new`` keeps all that ``old`` promised."""
    for bracket in "({":
        kind, found, promised = old.partition(bracket)
        if found and new.startswith(kind + bracket):
            offered = new.removeprefix(kind + bracket)
            if bracket == "(":
                return accepts_every_call(f"({promised}", f"({offered}")
            return {*promised[:-1].split(", ")} - {""} <= {*offered[:-1].split(", ")}
    return old == new


def compare(recorded, current):
    """A line for each break, and one for each addition."""
    breaks = [f"  {name} is gone" for name in recorded if name not in current]
    additions = []
    for name, fact in current.items():
        if name not in recorded:
            additions.append(f"  {name}: {fact}")
        elif fact != recorded[name]:
            lines = additions if keeps(recorded[name], fact) else breaks
            lines.append(f"  {name}\n    was {recorded[name]}\n    is  {fact}")
    return breaks, additions


def has_upgrade_step(line, changelog):
    """Whether the newest release's upgrade steps name what a line of `compare` reports."""
    newest = changelog.partition("\n## ")[2].partition("\n## ")[0]
    steps = newest.partition("### What you must do")[2].partition("\n#")[0]
    name = line.partition("\n")[0].removesuffix(" is gone")
    name = re.sub(r"\.__(init|call|\*)__| (requires|unpacks as|keys)$", "", name)
    code = " ".join(re.findall("`(.*?)`", steps))
    return re.findall(r"[\w-]+", name)[-1] in re.findall(r"[\w-]+", code)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--check", action="store_true", help="write nothing; fail on any change")
    parser.add_argument("--file", type=Path, default=RECORD, help="another record")
    parser.add_argument("--changelog", type=Path, default=CHANGELOG, help="another changelog")
    options = parser.parse_args()
    recorded = parse(options.file.read_text("utf-8"))
    current = runpy.run_path(str(RECORD.with_name("public_api_facts.py")))["facts"]()
    breaks, additions = compare(recorded, current)
    changelog = options.changelog.read_text("utf-8")
    additions += [line for line in breaks if has_upgrade_step(line, changelog)]
    breaks = [line for line in breaks if line not in additions]
    complaints = [BROKEN, *breaks] if breaks else []
    if additions and options.check:
        complaints += [UNRECORDED, *additions]
    if complaints:
        sys.exit("\n".join(complaints))
    if additions:
        lines = [f"{name}: {fact}\n" for name, fact in current.items()]
        options.file.write_text("".join([HEADER, *lines]), "utf-8")
        print("Recorded:", *additions, sep="\n")


if __name__ == "__main__":
    main()
