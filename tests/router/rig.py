"""Servers for the router to route to, and short ways to call them through a lab's caller."""

import json
import sys
from pathlib import Path

import tomli_w

from tests.support.scripted import write_atomically

PLAIN_SERVER = Path(__file__).with_name("plain_server.py")


class RoutedError(Exception):
    """A result with `isError`."""


class Plain:
    """An entry for plain_server.py, and what that server has been sent."""

    def __init__(self, log, *habits, **keys):
        self.log = log
        arguments = ["-S", str(PLAIN_SERVER), str(log), *habits]
        self.entry = {"command": sys.executable, "args": arguments, **keys}

    def events(self, key):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [event for event in map(json.loads, lines) if key in event]

    def pids(self):
        return [event["started"] for event in self.events("started")]

    def received(self, method):
        return [event for event in self.events("method") if event["method"] == method]

    def calls(self):
        return [event["params"]["name"] for event in self.received("tools/call")]


def save(lab, **servers):
    """Make these the lab's only saved servers."""
    tables = {name: getattr(server, "entry", server) for name, server in servers.items()}
    write_atomically(lab.home / "router.toml", tomli_w.dumps({"servers": tables}))


def catalog(caller):
    return next(tool for tool in caller.tools() if tool["name"] == "get_tool_schema")["description"]


def result_of(call):
    result = call.raw()
    if result.get("isError"):
        raise RoutedError(result["content"][0]["text"])
    return result


def invoke(caller, server, tool, /, **arguments):
    """The structured result if there is one, else the text."""
    result = result_of(caller.start("invoke_tool", server=server, tool=tool, arguments=arguments))
    return result.get("structuredContent", result["content"][0]["text"])


def look_up(caller, **arguments):
    return result_of(caller.start("get_tool_schema", **arguments))["content"][0]["text"]


def list_changes(caller):
    methods = [each["method"] for each in list(caller.notifications)]
    return methods.count("notifications/tools/list_changed")
