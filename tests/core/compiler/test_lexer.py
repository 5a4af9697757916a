import pytest

from pyocl._core.compiler import lexer

TEXT = """\
/* #define HIDDEN 1
*/ #  define A /* one */ 1 // '
#if A
char *s = "/* #x", c = '"'; // continued \\
#include "hidden.h"
%:define B(x) \\
    x + 1.5e+3f
#endif
"""


def test_tokens_join_to_the_text():
    tokens = lexer.tokens(TEXT)
    assert "".join(tokens) == TEXT
    assert {'"/* #x"', "'\"'", "1.5e+3f", "/* one */"} <= set(tokens)


def test_directives_have_their_lines_and_depths():
    found = [(each.word, each.line, each.next_line, each.depth) for each in lexer.directives(TEXT)]
    assert found == [("define", 1, 3, 0), ("if", 3, 4, 0), ("define", 6, 8, 1), ("endif", 8, 9, 0)]
    assert lexer.macros(TEXT) == [("A", "1"), ("B", "(x)     x + 1.5e+3f")]


@pytest.mark.parametrize("splice", ["\\\n", "\\ \t\n"])
@pytest.mark.parametrize("start", ["// a @", "a @", '"a @', "/@*\n", "/* *@/ a @"])
def test_a_continued_line_hides_a_directive(start, splice):
    text = f"{start}#if 1\n/* */\n#inc@lude <b>\n".replace("@", splice)
    assert [(each.word, each.rest) for each in lexer.directives(text)] == [("include", "<b>")]


def test_comments_and_strings_are_not_code():
    text = 'a /* a */ "a" // a\n#define b \\\n a\nc'
    assert lexer.words(text) == {"a", "define", "b", "c"}
    assert lexer.only_code(text).split() == ["a", "c"]
    assert lexer.substitute("a", lambda _: "z", text) == 'z /* a */ "a" // a\n#define b \\\n z\nc'


@pytest.mark.parametrize(
    ("text", "is_open"),
    [
        ("a /* b", True),
        ("/*/", True),
        ("/* \\\n", True),
        ("/**/", False),
        ('"/*"', False),
        ("// /* \\", False),
    ],
)
def test_an_unclosed_comment(text, is_open):
    assert lexer.ends_in_comment(text) == is_open
