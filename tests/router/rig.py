"""Servers for the router to route to, and short ways to call them through a lab's caller."""

import json
import sys
import urllib.request
from pathlib import Path

import tomli_w

from tests.support.lab import SH_PYTHON
from tests.support.scripted import write_atomically
from tests.support.waiting import until

PLAIN_SERVER = Path(__file__).with_name("plain_server.py")
BROWSER = f"{SH_PYTHON} -S -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])'"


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
    """Once every server is listed, which on busy cores may be after the router stops waiting."""

    def complete():
        (text,) = (t["description"] for t in caller.tools() if t["name"] == "get_tool_schema")
        return "Not listed yet" not in text and text

    return until(complete)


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


class _StayPut(urllib.request.HTTPRedirectHandler):
    def http_error_302(self, request, response, *_):
        return response


def fetch(url):
    return urllib.request.build_opener(_StayPut, urllib.request.ProxyHandler({})).open(url)


def authority(web):
    with fetch(f"{web}/state") as response:
        return json.load(response)
