"""Declarations that are deep, long or repeated are surveyed with bounded work."""

import pytest

from pyocl._core.compiler import probe_source, source


def typedefs(pattern, count):
    steps = "".join(
        pattern.replace("OLD", f"t{n}").replace("NEW", f"t{n + 1}") for n in range(count)
    )
    return f"typedef int t0; {steps} typedef struct {{ t{count} a; }} T;"


def asked_about(declarations):
    text = f"{declarations} kernel void k(global T *x) {{}}"
    survey = probe_source.Survey(source.prepare(source.in_memory(text), ""))
    return [question.expression for question in survey.probe.questions]


@pytest.mark.parametrize(
    "declarations",
    [
        "typedef " + "struct {" * 1000 + "int a;" + "} a;" * 999 + "} T;",
        typedefs("typedef OLD NEW;", 1500),
    ],
    ids=["nested", "chained"],
)
def test_depth_takes_no_recursion(declarations):
    assert "__builtin_offsetof(T, a)" in asked_about(declarations)


@pytest.mark.parametrize(
    "pattern", ["typedef union { OLD a, b, c, d, e, f; } NEW;", "typedef OLD NEW;" * 9]
)
def test_a_type_with_too_many_members_is_known_by_its_size(pattern, monkeypatch):
    monkeypatch.setattr(probe_source, "_MOST_STEPS", 500)
    assert "__builtin_offsetof(T, a)" in asked_about(typedefs(pattern, 1))
    assert asked_about(typedefs(pattern, 10)) == ["sizeof(T)", "PYOCL_CODE(T)", "0"]
