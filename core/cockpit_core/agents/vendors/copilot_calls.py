"""What a call of Copilot CLI does, read from its tool's name and arguments."""

from cockpit_core.agents import patches
from cockpit_core.agents.asking import with_secrets_picked
from cockpit_core.model.loose import Json, as_dict, as_list, as_text

READING = ("view", "grep", "rg", "glob")

# Copilot guesses a kind from words in the name, so an MCP tool may pass for a read.
_KINDS = {
    **dict.fromkeys(("bash", "powershell"), "execute"),
    **dict.fromkeys(("create", "edit", "apply_patch", "str_replace_editor"), "edit"),
    **dict.fromkeys(("grep", "rg", "glob"), "search"),
    **dict.fromkeys(("web_fetch", "web_search"), "fetch"),
    "view": "read",
}


def describe(call: Json, name: str, cwd: str) -> None:
    fields = as_dict(call["rawInput"])
    call["kind"] = _KINDS.get(name, "other")
    if name == "apply_patch":
        text = as_text(call["rawInput"]) or as_text(fields.get("input") or fields.get("patch"))
        patches.describe(call, text)
        return
    if name == "str_replace_editor":  # its "command" is no shell line
        call["kind"] = "read" if fields.get("command") == "view" else "edit"
        call["rawInput"] = {"action" if key == "command" else key: v for key, v in fields.items()}
    if call["kind"] == "edit":
        old, new = fields.get("old_str"), fields.get("new_str", fields.get("file_text"))
        texts = {"oldText": as_text(old) or None, "newText": as_text(new)}
        call["content"] = [{"type": "diff", "path": as_text(fields.get("path"))} | texts]
    if call["kind"] in ("read", "search", "edit"):
        named = [fields.get("path"), fields.get("paths"), *as_list(fields.get("paths"))]
        paths = list(filter(None, map(as_text, named)))
        paths = with_secrets_picked(paths, as_text(fields.get("glob")), cwd)
        call["locations"] = [{"path": path} for path in paths]
