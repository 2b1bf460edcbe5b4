"""A review lists what was asked for, keeps its notes, and discards exactly what was chosen."""

import asyncio
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.review import Discard, Lines
from cockpit_core.views import review as view
from cockpit_core.views.comparison import read_patch
from cockpit_core.workspace.diffs import Known
from cockpit_core.workspace.reviews import Reviews


class Review:
    def __init__(self, session):
        self.site, self.reviews = session.site, Reviews(session.workspace)

    def sheet(self, scope="all", paths=None):
        return asyncio.run(self.reviews.sheet(self.site, Known(), scope, paths))

    def files(self, scope="all"):
        return {file.change.path: file for file in self.sheet(scope).files}

    def look(self, sheet=None):
        asyncio.run(self.reviews.mark_looked(self.site, (sheet or self.sheet()).tree))

    def discard(self, file, lines=None, scope="all"):
        file = self.files(scope)[file] if isinstance(file, str) else file
        asked = Discard("", scope, view.paths_of(file.change), file.version, lines)
        asyncio.run(self.reviews.discard(self.site, Known(), asked))

    def bring_back(self):
        return asyncio.run(self.reviews.bring_back(self.site))


def edit(checkout, **lines):
    """`edit(own, l2="x")` makes "line 2" of api.py an x."""
    text = checkout.read("api.py")
    for name, new in lines.items():
        text = text.replace(f"line {name[1:]}\n", f"{new}\n")
    checkout.write("api.py", text)


@pytest.fixture(params=["checkout", "worktree"])
def place(request, main):
    session, own = main.worktree() if request.param == "worktree" else (main.session(), main)
    return session, own, Review(session)


def test_new_means_changed_since_the_sheet_that_was_looked_at(place):
    session, own, review = place
    with session.turn():
        edit(own, l2="first")
        own.write("kept.txt", "kept\n")
        own.write("scratch.txt", "scratch\n")
    seen = review.sheet()
    assert seen.fresh is None and review.sheet("new").files == seen.files
    for file in seen.files:
        asyncio.run(review.reviews.mark_viewed(session.site, file.version, True))
    with session.turn():
        edit(own, l17="second")
        (own.path / "scratch.txt").unlink()
    review.look(seen)  # late, so that the second turn was never on the screen
    asyncio.run(session.workspace.sweep(own.env, everywhere=True))

    review = Review(session)
    new = review.files("new")
    assert {path: file.change.status for path, file in new.items()} == {
        "api.py": "modified",
        "scratch.txt": "deleted",
    }
    assert "+second" in new["api.py"].change.patch and "first" not in new["api.py"].change.patch
    marks = {path: (file.viewed, file.fresh) for path, file in review.files().items()}
    assert marks == {"api.py": (False, True), "kept.txt": (True, False)}
    assert review.sheet().turns == ((1, 3), (2, 2))
    assert "second" not in review.files(1)["api.py"].change.patch
    assert [file.change.path for file in review.sheet(paths=["kept.txt"]).files] == ["kept.txt"]
    review.look()
    assert review.sheet("new").files == () and review.sheet().fresh == 0


def test_the_users_own_edits_in_a_shared_checkout_are_neither_new_nor_discarded(main):
    session = main.session()
    review = Review(session)
    with session.turn(ran_commands=False, edited=frozenset([str(main.path / "api.py")])):
        edit(main, l2="agent")
        main.write("meanwhile.txt", "the user's\n")
    review.look()
    main.write("README.md", "the user's\n")
    assert review.sheet("new").files == ()
    assert review.files()["meanwhile.txt"].unattributed
    with pytest.raises(CockpitError, match="someone else may have changed it"):
        review.discard("meanwhile.txt")


def test_discards_are_exact_and_come_back_in_reverse_order(place):
    session, own, review = place
    own.commit("gone.txt", "gone\n")
    if session.worktree:
        own.at(session.worktree.repository).git("merge", session.worktree.branch)
    before = own.files()
    with session.turn():
        edit(own, l2="first", l17="second")
        (own.path / "api.py").chmod(0o755)
        (own.path / "gone.txt").unlink()
        (own.path / "README.md").rename(own.path / "docs.md")
        own.write("deep/data.bin", b"\0" + os.urandom(2**20))
        own.write(os.fsdecode(b"odd-\xff.txt"), "odd\n")
    states = [own.files()]
    review.discard("api.py", Lines((1, 6), (1, 6)))
    assert "first" not in own.read("api.py") and "second" in own.read("api.py")
    assert os.access(own.path / "api.py", os.X_OK)
    assert "bring those back first" in {k.path: k.reason for k in session.preview().kept}["api.py"]
    for path in review.files():
        states.append(own.files())
        review.discard(path)
    merged = ["gone.txt"] if session.worktree else []  # a diff still shows work that has landed
    assert own.files() == before and list(review.files()) == session.paths() == merged
    asyncio.run(session.workspace.sweep(own.env, everywhere=True))
    while states:
        review.bring_back()
        assert own.files() == states.pop()
    with pytest.raises(CockpitError, match="Nothing is discarded"):
        review.bring_back()
    assert session.undo().applied and own.files() == before


def test_later_edits_are_kept_or_else_nothing_changes(main):
    session, own = main.worktree()
    review = Review(session)
    with session.turn():
        edit(own, l2="first", l9="middle")
    shown = review.files()["api.py"]
    with session.turn():
        own.write("api.py", "header\n\n" + own.read("api.py").replace("middle", "again"))
    state = own.state()
    with pytest.raises(CockpitError, match="changed since it was shown"):
        review.discard(shown)
    with pytest.raises(CockpitError, match="changed again since"):
        review.discard("api.py", scope=1)
    with pytest.raises(CockpitError, match="none of those lines"):
        review.discard("api.py", Lines(new=(1, 1)), scope=1)
    assert own.state() == state

    review.discard("api.py", Lines((3, 3), (3, 3)), scope=1)
    assert own.read("api.py").startswith("header\n\nline 0\nline 1\nline 2\n")
    edit(own, l18="by hand")
    review.bring_back()
    assert all(word in own.read("api.py") for word in ("header", "first", "again", "by hand"))


@pytest.mark.parametrize("autocrlf", ["false", "true", "input"])
def test_line_endings_and_bytes_that_are_not_utf8_stay(main, autocrlf):
    main.git("config", "core.autocrlf", autocrlf)
    original = b"".join(b"caf\xe9 %d\r\n" % number for number in range(20)) + b"end"
    main.commit("old.txt", original)
    session = main.session()
    with session.turn():
        main.write("old.txt", original.replace(b" 1\r", b" one\r") + b"\r\nmore")
    Review(session).discard("old.txt", Lines((2, 2), (2, 2)))
    assert (main.path / "old.txt").read_bytes() == original + b"\r\nmore"


def test_a_link_or_a_binary_file_goes_only_as_a_whole(main):
    session = main.session()
    with session.turn():
        (main.path / "link").symlink_to("api.py")
        main.write("data.bin", b"\0\n\0\n")
    for path in ("link", "data.bin"):
        with pytest.raises(CockpitError, match="as a whole"):
            Review(session).discard(path, Lines(new=(1, 1)))


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "x\ry\n", "0\n" * 8]), max_size=8).flatmap(
    lambda lines: st.sampled_from(["".join(lines), "".join(lines) + "z"])
)


@given(old=TEXTS, new=TEXTS)
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
def test_discarding_each_hunk_in_turn_gives_the_old_file(main, old, new):
    main.write("any.txt", old)
    session = main.session()
    review = Review(session)
    with session.turn():
        main.write("any.txt", new)
    for _ in range(8):
        if file := review.files().get("any.txt"):
            lines = list(view.lines_of(read_patch(file.change.patch).hunks[-1]))
            review.discard(file, view.spanning([x.old for x in lines], [x.new for x in lines]))
        else:
            break
    assert (main.path / "any.txt").read_bytes() == old.encode()


def test_a_comment_follows_its_lines_and_is_quoted_with_them(main):
    session = main.session()
    review = Review(session)
    with session.turn():
        edit(main, l2="```", l17="second")
    comparison = read_patch(review.files()["api.py"].change.patch)
    for text, lines in {
        "moved": Lines((2, 3), (2, 3)),
        "rewritten": Lines(new=(18, 18)),
        "removed": Lines(old=(18, 18)),
        "whole": Lines(),
    }.items():
        comment = view.comment_on("api.py", comparison, lines)
        asyncio.run(review.reviews.put_comment(session.site, replace(comment, text=text)))
    main.write("api.py", "header\n" + main.read("api.py").replace("second", "third"))
    prompt = view.prompt(asyncio.run(Review(session).reviews.comments(session.site)), "Thanks.")
    assert prompt.split("\n\n")[1:] == [
        *("## 1. api.py", "whole"),
        *("## 2. api.py:3-4", "````diff\n line 1\n-line 2\n+```\n````", "moved"),
        *("## 3. api.py:18 (these lines have changed since)", "```diff\n+second\n```", "rewritten"),
        *("## 4. api.py, removed line 18", "```diff\n-line 17\n```", "removed"),
        *("## Overall", "Thanks."),
    ]
