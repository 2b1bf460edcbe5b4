"""Wire recorded from the real agents, read and folded to transcripts.

After a change that is meant, run with UPDATE_TRANSCRIPTS=1 and read the difference.
"""

import os
from pathlib import Path

import pytest

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.items import Kind
from cockpit_core.model.text import one_line
from tests.agents.replay import NAMES, read_trace, replay

TRANSCRIPTS = Path(__file__).with_name("transcripts")


@pytest.mark.parametrize("name", NAMES)
def test_a_trace_folds_to_its_transcript(name):
    recorder, _ = replay(name, read_trace(name))
    lines = [f"{item.kind:9}{describe(item)}" for item in recorder.items()]
    if recorder.replayed:
        lines.append(f"replayed {len(recorder.replayed)} updates")
    if settings := recorder.settings():
        lines.append("settings " + " ".join(f"{key}={value}" for key, value in settings.items()))
    folded = "".join(f"{line.rstrip()}\n" for line in lines)
    path = TRANSCRIPTS / f"{name}.txt"
    if os.environ.get("UPDATE_TRANSCRIPTS"):
        path.write_text(folded)
    assert folded == path.read_text()


def describe(item):
    data = item.data
    nested = "(nested) " if "child_session" in data else ""
    match item.kind:
        case Kind.PROMPT:
            return one_line(item.text, 60)
        case Kind.MESSAGE | Kind.THOUGHT | Kind.USER_MESSAGE:
            return f"{' ' * (item.kind is Kind.USER_MESSAGE)}{nested}{one_line(item.text, 80)}"
        case Kind.TOOL:
            call = ToolCall.of(data)
            code = "" if call.exit_code is None else f" exit={call.exit_code}"
            output = f" -> {one_line(call.output, 40)}" if call.output else ""
            return f"{nested}{call.status} {describe_call(call)}{code}{output}"
        case Kind.APPROVAL:
            return describe_call(ToolCall.of(data["toolCall"]))
        case Kind.QUESTION:
            return f"{one_line(data['message'], 60)} {list(data['requestedSchema']['properties'])}"
        case Kind.PLAN:
            return ", ".join(f"{e['content']} ({e['status']})" for e in data["entries"])
        case Kind.TURN:
            return describe_turn(data["ending"], data["context"])
        case Kind.ERROR:
            return f"{data['method']}: {data['error']['code']}"
        case Kind.NOTICE:
            return one_line(f"{data['title']}: {data.get('description', '')}", 80)
        case Kind.EVENT:
            fields = ("event", "configId", "value", "text")
            return one_line(" ".join(str(data[key]) for key in fields if key in data), 100)
    return f"{data.get('direction', '')} {data.get('method') or data['sessionUpdate']}".strip()


def describe_call(call):
    changes = [f"{diff.old!r:.20}>{diff.new!r:.20}" for diff in call.diffs]
    plan = [f"plan={call.plan!r:.30}"] if call.plan else []
    paths = [path.removeprefix("/home/user/project/") for path in call.paths]
    return " ".join([call.kind, f"`{one_line(call.label, 50)}`", *paths, *changes, *plan])


def describe_turn(ending, context):
    if ending.error:
        return f"{ending.error.code} {one_line(ending.error.message, 140)}"
    tokens = f" tokens={ending.usage['totalTokens']}" if ending.usage else ""
    return f"{ending.stop_reason}{tokens}" + (f" context={context['used']}" if context else "")
