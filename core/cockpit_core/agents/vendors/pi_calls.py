"""Pi's tool calls and dialogs in ACP's shapes."""

from cockpit_core.agents import forms, lines
from cockpit_core.agents.shapes import mark_mcp, text_content, text_of
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text, dig

DIALOGS = ("select", "confirm", "input", "editor")

_KINDS = {
    "bash": "execute",
    "powershell": "execute",
    "edit": "edit",
    "write": "edit",
    "read": "read",
    "ls": "read",
    "grep": "search",
    "find": "search",
}


def tool_call(event: Json, arguments: Json) -> Json:
    """`path` and `oldText` are there when the event comes from our extension."""
    name = as_text(event.get("toolName"))
    written = as_text(arguments.get("path")) if name in _KINDS else ""
    path = as_text(event.get("path")) or written
    subject = written or as_text(arguments.get("pattern"))
    call: Json = {
        "toolCallId": event.get("toolCallId"),
        "tool_name": name,
        "title": as_text(arguments.get("command")) or f"{name} {subject}".strip(),
        "kind": _KINDS.get(name, "other"),
        "rawInput": arguments,
    }
    if name.startswith("mcp__"):
        mark_mcp(call, name.removeprefix("mcp__"), arguments)
    elif path:
        call["locations"] = [{"path": path}]
    if name == "write":
        call["content"] = [_diff(path, event.get("oldText"), arguments.get("content"))]
    elif name == "edit":
        edits = as_dicts(arguments.get("edits")) or [arguments]
        call["content"] = [_diff(path, edit.get("oldText"), edit.get("newText")) for edit in edits]
    return call


def tool_result(event: Json, result: Json) -> Json:
    """An edit keeps its diff as its content."""
    text = text_of(as_dicts(result.get("content")))
    update: Json = {"toolCallId": event.get("toolCallId")}
    if event.get("toolName") in ("edit", "write"):
        update["rawOutput"] = text
    else:
        update["content"] = text_content(text)
    if (code := dig(result, "structuredContent", "exit_code")) is not None:
        update["exit_code"] = code
    return update


def approval(dialog: Json) -> Json | None:
    """The call that our extension asks about, if this dialog is its."""
    if (dialog.get("method"), dialog.get("title")) != ("confirm", "approval"):
        return None
    asked = lines.decode(as_text(dialog.get("message")).encode()) or {}
    return tool_call(asked, as_dict(asked.get("input"))) if "toolName" in asked else None


def question(dialog: Json) -> Json:
    title = as_text(dialog.get("title"))
    if dialog["method"] == "confirm":
        message = "\n".join(filter(None, [title, as_text(dialog.get("message"))]))
        return forms.form(message, {"answer": {"type": "boolean", "title": title}})
    choices = {label: "" for label in as_list(dialog.get("options")) if as_text(label)}
    fields = forms.choice_fields("answer", title, choices)
    if prefill := as_text(dialog.get("prefill")):
        fields["answer"]["default"] = prefill
    return forms.form(title, fields)


def response(dialog: Json, result: Json) -> Json:
    content = as_dict(result.get("content"))
    if dialog["method"] == "confirm":
        allowed = dig(result, "outcome", "optionId") == "allow"
        return {"confirmed": allowed or content.get("answer") is True}
    picked, written = forms.chosen(content, "answer")
    return {"value": written or picked[0]} if written or picked else {"cancelled": True}


def _diff(path: str, old: object, new: object) -> Json:
    return {"type": "diff", "path": path, "oldText": old, "newText": as_text(new)}
