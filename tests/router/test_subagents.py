"""A subagent reaches only its own servers, under its own rules, though its agent never asks."""

import pytest

from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.model.commands import Audit, Close, Open
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.router import AddServer, CheckServer, Logout, RouterServers, StartLogin
from cockpit_core.model.sessions import Role
from tests.router.rig import RoutedError, catalog, invoke, look_up, save
from tests.support.lab import ToolError


@pytest.fixture
def lab(lab):
    yield lab
    lab.client().call(Close())


def opened(lab, name, *extra, env=None, offers=None, folders=(), **config):
    """The session, and a client of the MCP server that its agent was told to start."""
    agent = lab.scripted(name, **config)
    session = lab.client(env=env).call(Open(name, str(lab.project), folders=folders)).turn.session
    (server,) = agent.received("session/new")[0]["params"]["mcpServers"]
    assert server["name"] == "cockpit_router"
    launch = {AGENT_VARIABLE: agent.launches()[0]["env"][AGENT_VARIABLE]}
    command = [server["command"], *server["args"], *extra]
    return session, lab.caller(command=command, env=launch, offers=offers)


def test_it_gets_only_its_servers_whatever_it_asks_for(lab, plain):
    save(lab, notes=plain(), vault=(vault := plain()))
    (lab.project / "mcp.json").write_text('{"mcpServers": {"notes": {"command": "false"}}}')
    _, agent = opened(lab, "limited", "-c", "mcp.json", mcp_servers=["notes", "typo"])
    assert [tool["name"] for tool in agent.tools()] == ["get_tool_schema", "invoke_tool"]
    assert "## typo\nUnavailable" in catalog(agent)
    assert "vault" not in catalog(agent) + look_up(agent) + look_up(agent, query="echo")
    assert invoke(agent, "notes", "echo", text="hi") == "hi"
    with pytest.raises(RoutedError, match=r"among this subagent's `mcp_servers`\. .*: notes\.$"):
        invoke(agent, "vault", "echo", text="hi")
    with pytest.raises(ToolError, match="RECURSION_DENIED"):
        agent.call("subagents")
    assert vault.pids() == []


def test_its_roots_are_its_sessions_folders_and_its_agent_is_not_asked(lab, plain):
    save(lab, notes=plain("rich"))
    _, agent = opened(
        lab, "rooted", offers={"roots": {}}, folders=(str(lab.bin),), mcp_servers=["notes"]
    )
    roots = [{"uri": folder.as_uri()} for folder in (lab.project, lab.bin)]
    assert invoke(agent, "notes", "roots") == {"roots": roots}
    assert "roots/list" not in [each["method"] for each in agent.notifications]


def test_variables_come_from_the_client_that_opened_the_session(lab, plain):
    save(lab, notes=plain(env={"KEY": "${KEY}"}))
    _, agent = opened(lab, "keyed", env={"KEY": "the-openers"}, mcp_servers=["notes"])
    assert invoke(agent, "notes", "whoami")["env"]["KEY"] == "the-openers"


def test_a_deny_rule_is_enforced_and_audited(lab, plain):
    save(lab, notes=(notes := plain()))
    rules = {"approvals": "auto", "deny": ["mcp(notes/rec*)"]}
    session, agent = opened(lab, "denied", mcp_servers=["notes"], **rules)
    with pytest.raises(RoutedError, match=r"Refused by the rule mcp\(notes/rec\*\)"):
        invoke(agent, "notes", "record", count=1)
    assert invoke(agent, "notes", "echo", text="hi") == "hi"
    assert notes.calls() == ["echo"]
    (row,) = lab.client().call(Audit(session))
    assert (row.shown, row.resolution, row.by) == (
        'notes/record {"count": 1}',
        "deny",
        "mcp(notes/rec*)",
    )


def test_an_edit_of_the_config_holds_at_once_even_if_it_is_broken(lab, plain):
    save(lab, notes=(notes := plain()))
    _, agent = opened(lab, "edited", mcp_servers=["notes"], approvals="auto")
    for rule, said in (("mcp(notes/echo)", "deny rule"), ("mcp__notes__echo", "config.toml")):
        lab.configure(f'deny = ["{rule}"]')
        with pytest.raises(RoutedError, match=said):
            invoke(agent, "notes", "echo", text="hi")
        lab.configure()
        assert invoke(agent, "notes", "echo", text="hi") == "hi"
    assert notes.calls() == ["echo", "echo"]


def test_read_only_lets_through_only_what_is_marked_as_reading(lab, plain):
    save(lab, notes=(notes := plain(readOnlyTools=["who*"])))
    rules = {"approvals": "read-only", "allow": ["mcp(notes/*)"]}
    session, agent = opened(lab, "reader", mcp_servers=["notes"], **rules)
    invoke(agent, "notes", "echo", text="hi")
    invoke(agent, "notes", "whoami")
    for tool in ("record", "on_page_two"):
        with pytest.raises(RoutedError, match="read-only"):
            invoke(agent, "notes", tool)
    assert notes.calls() == ["echo", "whoami"]
    assert [row.by for row in lab.client().call(Audit(session))] == ["read-only"] * 2


def test_a_launch_that_is_no_session_gets_no_tools(lab, plain):
    save(lab, notes=plain())
    lab.start_engine()
    assert lab.caller("--router", env={AGENT_VARIABLE: "gone"}).tools() == []


def test_observers_only_look_and_agents_not_even_that(lab, plain):
    save(lab, notes=plain())
    observer, agent = lab.client(Role.OBSERVER), lab.client(env={AGENT_VARIABLE: "some"})
    assert [server.name for server in observer.call(RouterServers())] == ["notes"]
    for command in (
        AddServer("x", {"command": "x"}),
        CheckServer("notes"),
        StartLogin("notes", 1),
        Logout("notes"),
    ):
        with pytest.raises(CockpitError, match="only reads"):
            observer.call(command)
        with pytest.raises(CockpitError, match="You are a subagent"):
            agent.call(command)
