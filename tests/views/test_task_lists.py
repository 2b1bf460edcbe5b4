import pytest

from cockpit_core.views.task_lists import read_list

LONG = "Rewrite the importer so that it no longer reads the whole file at"


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("one\r\n\r\ntwo\r\n", ["one", "two"]),
        ("- a\n* b\n+ c\n• d\n1. e\n2) f\n(3) g\n[ ] h\n☐ i\nj", list("abcdefghij")),
        ("# Head\n- [ ] a\n- [x] b\n  its detail\n- [X] c\n## Next\n1. [ ] d", ["a", "d"]),
        ("- a\n  more\n\n  - sub\n\t- tab\n- b", ["a\nmore\n\n- sub\n  - tab", "b"]),
        ("a\n  detail\nb", ["a\ndetail", "b"]),
        ("  - a\n  - b", ["a", "b"]),
        (" 9. a\n10. b", ["a", "b"]),
        ("Title\n=====\nThis is my list.\n\nBackend:\n- a\n\n---\n**Later**\n- b", ["a", "b"]),
        (
            "- a\n```\n# no heading\n- no task\n```\n- b",
            ["a\n```\n# no heading\n- no task\n```", "b"],
        ),
        ("---\ntitle: x\n---\n<!-- - hidden\n-->\n- a", ["a"]),
        ("#12 is broken\n3.5 times faster\n-v is lost\n[x](url) is dead", None),
        (f"- {LONG}\nonce\n- b", [f"{LONG}\nonce", "b"]),
        ("- \n- [ ]\n", []),
        (
            "- [x] a\n  - [ ] b\n    more\n  - note\n  - [x] c\n    - [ ] d\n- e",
            ["b\nmore", "d", "e"],
        ),
        ("- ~~dropped~~\n- use ~~this~~ that", ["use ~~this~~ that"]),
        ("| Task | Where |\n|---|:--|\n| a | b |", ["| a | b |"]),
        ("- Add a limit to\nthe login\nFix it", ["Add a limit to\nthe login", "Fix it"]),
    ],
)
def test_a_list_is_read_as_people_write_it(text, tasks):
    assert read_list(text).tasks == (text.splitlines() if tasks is None else tasks)
