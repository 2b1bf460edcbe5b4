"""What passes through the router beside calls: roots one way, and linked resources the other."""

import json

import pytest

from tests.router.rig import RoutedError, catalog, invoke, result_of, save
from tests.support.caller import DISCOVER_PROTOCOL
from tests.support.lab import RpcError, until

OFFERS = {"roots": {"listChanged": True}}
ROOTS = {"server": "notes", "tool": "roots"}


def roots(*uris):
    return {"roots": [{"uri": uri} for uri in uris]}


def answer_roots(caller, answer):
    def asked():
        return [each for each in list(caller.notifications) if each["method"] == "roots/list"]

    (request,) = until(asked)
    caller.notifications.remove(request)
    caller.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer}))


def test_each_host_gives_a_server_its_own_roots_as_they_are_now(lab, plain):
    save(lab, notes=plain("rich"))
    caller = lab.caller("--router", offers=OFFERS)
    for answer in (roots("file:///a", "file:///b"), roots("file:///c")):
        call = caller.start("invoke_tool", **ROOTS)
        answer_roots(caller, answer)
        assert result_of(call)["structuredContent"] == answer
        assert invoke(lab.caller("--router"), "notes", "roots") == roots(lab.project.as_uri())
        assert invoke(caller, "notes", "roots") == answer
        caller.notify("notifications/roots/list_changed")


def test_a_host_of_2026_is_asked_for_its_roots_once(lab, plain):
    save(lab, notes=plain("rich"))
    caller = lab.caller("--router", protocol=DISCOVER_PROTOCOL, offers=OFFERS)
    call = {"name": "invoke_tool", "arguments": ROOTS}
    asked = caller.request("tools/call", call)
    ((key, request),) = asked["inputRequests"].items()
    assert request["method"] == "roots/list"
    call |= {"requestState": asked["requestState"], "inputResponses": {key: roots("file:///a")}}
    assert caller.request("tools/call", call)["structuredContent"] == roots("file:///a")
    assert invoke(caller, "notes", "roots") == roots("file:///a")


def test_an_entry_that_names_its_own_folder_is_offered_no_roots(lab, plain):
    named = plain("rich", "."), plain("rich", "--in=/not/mounted"), plain("rich", cwd="/")
    save(lab, **{f"notes{number}": server for number, server in enumerate(named)})
    caller = lab.caller("--router")
    assert [invoke(caller, f"notes{number}", "roots") for number in range(3)] == ["roots"] * 3


@pytest.mark.parametrize("protocol", ["2025-03-26", "2025-06-18", DISCOVER_PROTOCOL])
def test_a_resource_can_be_read_once_a_result_has_linked_to_it(lab, plain, protocol):
    save(lab, notes=plain("rich"))
    caller = lab.caller(protocol=protocol)
    assert "resources" in caller.server["capabilities"]
    with pytest.raises(RpcError, match="No recent result links to notes://1"):
        caller.request("resources/read", {"uri": "notes://1"})
    (block,) = result_of(caller.start("invoke_tool", server="notes", tool="link"))["content"]
    assert block["type"] == ("text" if protocol == "2025-03-26" else "resource_link")
    assert "notes://1" in json.dumps(block)
    assert caller.request("resources/list")["resources"] == [{"name": "Note", "uri": "notes://1"}]
    read = caller.request("resources/read", {"uri": "notes://1"})
    assert read["contents"] == [{"uri": "notes://1", "text": "Buy milk"}]


def test_a_tool_that_cannot_be_called_is_not_listed(lab, plain):
    save(lab, notes=(notes := plain("rich")))
    caller = lab.caller("--router")
    assert "link()" in catalog(caller)
    for name in ("as_task", "for_app"):
        assert name not in catalog(caller)
        with pytest.raises(RoutedError, match="has no tool"):
            invoke(caller, "notes", name)
    assert notes.calls() == []
