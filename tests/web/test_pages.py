"""What each address shows, and what its stream then sends."""

import re
from html.parser import HTMLParser

import pytest

from cockpit_core.model import commands
from cockpit_core.model.tasks import Terms
from cockpit_core.views.addresses import request_path
from tests.support.lab import script, until
from tests.web.served import words

HOSTILE = "\"'><x-agent onclick=a() style=b></textarea></pre><script>c()</script>{{7*7}}"
TABS = ("", "/tools", "/plan", "/changes", "/checks", "/details", "/log", "/land", "/items/1")


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        assert tag != "x-agent" and (tag != "script" or "src" in named)
        assert not [name for name in named if name.startswith("on") or name == "style"]


def test_each_tab_shows_its_part_of_a_session(site):
    steps = [{"plan": ["Write it"]}, {"say": "Some **bold** words\n```python\nreturn 1\n```"}]
    steps += [{"write": "api.py", "text": "limit = 100\n", "ask": False}]
    key = site.start(script(*steps), worktree=True, title="Limits", terms=Terms(check="false"))
    reader, home = site.served.reader(), f"/sessions/{key}"
    until(lambda: "`false` failed" in reader.text(f"{home}/checks").replace("false", "`false`"))
    page = reader.get(home).body
    assert "<strong>bold</strong>" in page and '<span class="keyword">return' in page
    assert "api.py" in reader.text(f"{home}/tools") and "bold" not in reader.text(f"{home}/tools")
    assert "Write it" in reader.text(f"{home}/plan")
    assert "limit = 100" in reader.text(f"{home}/changes")
    assert "cockpit/limits → main" in reader.text(f"{home}/details")
    assert "session/prompt" in reader.text(f"{home}/log")
    assert re.search(r"coder.*Limits", reader.text("/sessions"), re.DOTALL)
    assert re.search(r"Needs you.*Limits.*check failed", reader.text("/digest"), re.DOTALL)
    assert re.search(rf'href="{home}\?at=\d+"', reader.get("/search?q=BOLD").body)


def test_search_finds_a_title_beside_a_session_that_is_full_of_the_word(site):
    titled = site.start("say Hello", title="The item-list")
    full = site.start("history 300")
    page = site.phone.get("/search?q=item-").body
    assert f'class="hit" href="/sessions/{titled}"' in page and f"in={full}" in page
    assert "These are its latest 200" in site.phone.text(f"/search?q=item-&in={full}")


def test_an_agents_html_is_text_on_every_page(site):
    call = {"title": HOSTILE, "kind": HOSTILE, "rawInput": {"command": HOSTILE, HOSTILE: HOSTILE}}
    options = [{"optionId": HOSTILE, "name": HOSTILE, "kind": HOSTILE}]
    field = {"title": HOSTILE, "description": HOSTILE, "default": HOSTILE}
    fields = {HOSTILE: field, "choice": field | {"enum": [HOSTILE]}}
    question = {"message": HOSTILE, "requestedSchema": {"properties": fields}}
    steps = [{"say": f"{HOSTILE}\n\n```{HOSTILE}\n{HOSTILE}\n```"}, {"think": HOSTILE}]
    steps += [{"title": HOSTILE}, {"plan": [HOSTILE]}, {"tool": call}]
    steps += [{"write": HOSTILE.replace("/", ""), "text": HOSTILE, "ask": False}]
    key = site.start(script(*steps), worktree=True)
    asking = {"ask": {"toolCall": call, "options": options}, "background": True}
    site.operator.call(commands.Prompt(f"#{key}", script(asking, {"question": question})))
    paths = [request_path(key, each.id) for each in site.phone.waiting(site.operator, 2)]
    paths += [f"/sessions/{key}{tab}" for tab in TABS]
    for path in [*paths, "/", "/sessions", "/digest", "/search?q=%3Cx-agent"]:
        page = site.phone.get(path)
        Inert().feed(page.body)
        assert page.status == 200 and "<x-agent" in words(page.body), path


def test_a_long_request_has_its_buttons_only_beneath_all_of_it(site):
    command = "\n".join(f"echo {n}" for n in range(300)) + " \u202e\x1b[2K"
    key = site.start(script({"ask": command}))
    (request,) = site.phone.waiting(site.operator)
    for path in ("/", f"/sessions/{key}"):
        assert "/acts/approve" not in site.phone.get(path).body
    whole = site.phone.text(request_path(key, request.id))
    assert whole.index("echo 299 \\u202e\\x1b[2K") < whole.index("Approve")
    assert "(1) Inbox · Cockpit" in site.phone.text("/")


def test_gaps_lead_to_every_item_once(site):
    key = site.start("history 300")
    held, wanted = [], f"/sessions/{key}"
    while wanted:
        page = site.phone.get(wanted).body
        held[:0] = map(int, re.findall(r'id="item-(\d+)"', page))
        gap = re.search(r'class="gap" data-at="(\d+)" data-stop="(\d+)"', page)
        wanted = gap and f"/sessions/{key}/items?start={gap[1]}&stop={gap[2]}&older=1"
        assert len(page) < 150_000
    assert held == list(range(len(held))) and len(held) > 300


def test_a_stream_sends_only_the_words_that_are_new(site):
    key = site.start(
        script({"say": "🙂 word " * 500}, {"gate": "more"}, {"say": "Later."}), wait=False
    )
    site.agent.reached("more")
    with site.phone.events(f"/sessions/{key}?end=0") as events:
        next(event for event in events if "🙂" in str(event.get("items", {}).get("1")))
        site.agent.release("more")
        start, middle, _ = next(each for each in events if "1" in each.get("items", {}))["items"][
            "1"
        ]
    assert start > 500 * 8 and "Later." in middle and len(middle) < 100


def test_a_page_that_comes_back_is_sent_the_parts_that_differ_and_no_others(site):
    key = site.start("ask make deploy")
    site.phone.waiting(site.operator)
    reader, home = site.served.reader(), f"/sessions/{key}"
    held = ",".join(re.findall(r'data-digest="(\w+)"', reader.get(home).body))
    site.operator.call(commands.Close())
    # Not the word "closed": the transcript, read from the engine, has it before the feed does.
    until(lambda: re.search(r'<div id="now"[^>]*>\s*</div>', reader.get(home).body))
    with reader.events(f"{home}?has={held}") as events:
        parts = next(events)["parts"]
    assert parts["now"] == [0, "", 0] and "problems" not in parts


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/sessions/99999", 404),
        ("/sessions/{}/items/99999999999999999999999", 404),
        ("/sessions/{}/requests/ap_0", 200),
        ("/sessions/{}?at=-1", 200),
        ("/sessions/{}?at=999999", 200),
        ("/sessions/{}/changes?turn=99&file=%00", 200),
        ("/sessions/{}/log?line=0&before=x", 200),
        ("/sessions?skip=99999999999999999999", 200),
        ("/search?q=%00%FF%25(", 200),
    ],
)
def test_an_odd_address_gets_a_page(site, path, status):
    response = site.phone.get(path.format(site.start("say Hi")))
    assert (response.status, "Inbox" in response.body) == (status, True)
