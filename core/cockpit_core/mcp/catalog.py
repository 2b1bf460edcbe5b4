"""The tools in their order, with the instructions and schemas that a host is given."""

from typing import Any

import msgspec

from cockpit_core.mcp import acting, reading, tasks
from cockpit_core.mcp.shapes import Result
from cockpit_core.mcp.snapshot import Snapshot
from cockpit_core.mcp.tool import Tool
from cockpit_core.model.loose import Json

NAME = "subagent-cockpit-mcp"

# Some hosts show a model only the first line until it looks the tools up, so that stands alone.
INSTRUCTIONS = """\
Delegate coding tasks to other agents: `subagents` lists them and `open(subagent, cwd, text)` \
runs one. For parallel work, open each with wait=false, then call `wait` once per task.
- Subagents see none of your context: brief them fully. `prompt` continues a session.
- Each `wait` returns the next session that finished or needs you. Never poll.
- Give editors `worktree=true`, a `check` and `review`ers. `done` only means that it stopped: read \
`check.status` and `reviews`, then `merge`. For many tasks or a race, `queue`.
- On `approval_needed` read it, then `approve` or `reject`. On `question_needed`, `answer`. On \
`running`, or if a call times out, `wait`: the turn goes on and nothing is lost.
- Only the person can approve an `operator_only` request: tell them its `risks`, then `wait`.
- To use a subagent with a `host`, give `open` that too. `merge` with `here` brings its work home.
- A person may be watching. `operator_actions` in a result says what they did to your sessions.
- `more: true` means there is another page: pass `next_offset` as `offset` (for a reply, to \
`output`). `close` sessions that you are done with."""

_IN_ORDER: tuple[type[Tool[Result]], ...] = (
    reading.Subagents,
    reading.Sessions,
    acting.Open,
    acting.Prompt,
    acting.Approve,
    acting.Allow,
    acting.Reject,
    acting.Answer,
    acting.Cancel,
    acting.SetConfig,
    reading.Status,
    reading.Progress,
    reading.Output,
    acting.Close,
    acting.Delete,
    Snapshot,
    reading.Item,
    acting.Wait,
    tasks.Merge,
    tasks.Queue,
    tasks.Task,
    tasks.Digest,
)
TOOLS = {tool.name: tool for tool in _IN_ORDER}

_NULL = {"type": "null"}
_JSON_TYPES = {str: "string", int: "integer"}


def parse(name: str, arguments: Json) -> Tool[Result]:
    """Raises ValueError, naming the argument. Nothing is coerced, and null means not given."""
    tool = TOOLS[name]
    given = {key: value for key, value in arguments.items() if value is not None}
    try:
        return msgspec.convert(given, tool)
    except msgspec.ValidationError as error:
        required = _listed[name]["inputSchema"].get("required", ())
        takes = ", ".join(key if key in required else f"{key}?" for key in tool.__struct_fields__)
        raise ValueError(f"Invalid arguments: {error}. Call {name}({takes}).") from None


def listing() -> list[Json]:
    """The entries of tools/list. They are shared, so leave them as they are."""
    return list(_listed.values())


def _plain(schema: Any, definitions: Json) -> Any:
    """A schema in the form that every host takes: no references, and no null where optional."""
    if isinstance(schema, list):
        return [_plain(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        named = definitions[reference.rpartition("/")[2]]
        schema |= {key: named[key] for key in named.keys() - {"title", "description"}}
    if "default" in schema and not schema["default"]:
        choices = [each for each in schema.get("anyOf", ()) if each != _NULL]
        if schema.pop("default") is None and len(choices) == 1:
            del schema["anyOf"]
            return _plain(choices[0] | schema, definitions)
    if "enum" in schema:
        schema["type"] = _JSON_TYPES[type(schema["enum"][0])]
    plain = {}
    for key in sorted(schema, key=lambda key: (key != "type", key)):
        if key == "properties":
            plain[key] = {name: _plain(each, definitions) for name, each in schema[key].items()}
        elif key != "maximum" and schema[key] != []:
            plain[key] = _plain(schema[key], definitions)
    return plain


def _describe() -> dict[str, Json]:
    inputs, of_inputs = msgspec.json.schema_components(_IN_ORDER)
    outputs, of_outputs = msgspec.json.schema_components([t.result_type() for t in _IN_ORDER])
    return {
        tool.name: {
            "name": tool.name,
            "description": " ".join((tool.__doc__ or "").split()),
            "inputSchema": _plain(takes, of_inputs),
            "outputSchema": _plain(gives, of_outputs),
            **({"annotations": {"readOnlyHint": True}} if tool.reads else {}),
        }
        for tool, takes, gives in zip(_IN_ORDER, inputs, outputs, strict=True)
    }


_listed = _describe()
