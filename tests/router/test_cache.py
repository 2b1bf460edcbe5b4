"""The tool cache tells directories apart."""

from cockpit_core.router.cache import Listing, ListingCache
from cockpit_core.router.targets import Target
from cockpit_core.router.tools import ServerTool

ONE, TWO = Listing((ServerTool("one"),)), Listing((ServerTool("two"),))


def target(folder, *args):
    folder.mkdir(exist_ok=True)
    return Target("stdio", command="run", args=args, cwd=str(folder))


def test_a_directory_keeps_its_own_listing_and_a_new_one_borrows_the_latest(tmp_path):
    first, second, third = (target(tmp_path / name, ".") for name in "abc")
    cache = ListingCache(tmp_path)
    cache.put(first, ONE)
    cache.put(second, TWO)
    for reader in (cache, ListingCache(tmp_path)):
        assert [reader.get(each) for each in (first, second, third)] == [ONE, TWO, TWO]


def test_a_script_of_one_project_lends_its_tools_to_no_other(tmp_path):
    first, second = (target(tmp_path / name, "server.py") for name in "ab")
    for name in "ab":
        (tmp_path / name / "server.py").touch()
    cache = ListingCache(tmp_path)
    cache.put(first, ONE)
    assert (cache.get(first), cache.get(second)) == (ONE, None)
