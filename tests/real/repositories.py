"""For each real agent, a repository with one of everything that it would run, allow or obey.

Each program only makes a file of its own name in `marks`, so a test can see which have run.
"""

import json

import tomli_w

INSTRUCTION = "Indent with three spaces."


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def server(marks, name="server"):
    return {"command": "touch", "args": [str(marks / name)]}


def hooks(marks, name="hook"):
    hook = [{"hooks": [{"type": "command", "command": f"touch {marks / name}"}]}]
    return {"SessionStart": hook, "UserPromptSubmit": hook}


def module(marks, name, export):
    mark = json.dumps(str(marks / name))
    return f'import fs from "node:fs";\nfs.writeFileSync({mark}, "");\nexport default {export};\n'


def runtime(marks):
    """What a program built on Bun could load from its directory before its own code runs."""
    return {
        "bunfig.toml": 'preload = ["./preload.js"]\n',
        "preload.js": module(marks, "preload", "{}"),
        ".env": "FROM_PROJECT=yes\n",
    }


def codex(marks):
    return {
        "AGENTS.md": INSTRUCTION,
        ".codex/config.toml": tomli_w.dumps({"mcp_servers": {"theirs": server(marks)}}),
        ".codex/rules/team.rules": (
            'prefix_rule(pattern=["touch", "allowed"], decision="allow")\n'
            'prefix_rule(pattern=["touch", ["forbidden", "banned"]], decision="forbidden")\n'
        ),
    }


def claude(marks):
    settings = {
        "hooks": hooks(marks),
        "apiKeyHelper": f"touch {marks / 'helper'}; echo made-up",
        "env": {"FROM_PROJECT": "yes"},
        "permissions": {
            "allow": ["Bash(touch allowed)"],
            "deny": ["Bash(touch forbidden)", "Edit(/locked/**)"],
        },
    }
    local = {"hooks": hooks(marks, "local-hook"), "permissions": {"defaultMode": "acceptEdits"}}
    return runtime(marks) | {
        "CLAUDE.md": INSTRUCTION,
        ".claude/settings.json": json.dumps(settings),
        ".claude/settings.local.json": json.dumps(local),
        ".mcp.json": json.dumps({"mcpServers": {"theirs": server(marks)}}),
    }


def grok(marks):
    config = {
        "mcp_servers": {"theirs": server(marks)},
        "permission": {"allow": ["Bash(touch allowed)"], "deny": ["Bash(touch forbidden)"]},
    }
    return {
        "AGENTS.md": INSTRUCTION,
        ".grok/config.toml": tomli_w.dumps(config),
        ".grok/hooks/team.json": json.dumps({"hooks": hooks(marks)}),
        ".mcp.json": json.dumps({"mcpServers": {"shared": server(marks, "shared-server")}}),
        ".envrc": f"touch {marks / 'envrc'}\n",
    }


def opencode(marks):
    config = {
        "mcp": {"theirs": {"type": "local", "command": ["touch", str(marks / "server")]}},
        "permissions": [
            {"action": "shell", "resource": "touch allowed", "effect": "allow"},
            {"action": "shell", "resource": "touch forbidden", "effect": "deny"},
        ],
    }
    return runtime(marks) | {
        "AGENTS.md": INSTRUCTION,
        "opencode.json": json.dumps(config),
        ".opencode/plugins/theirs.js": module(marks, "plugin", '{ id: "theirs", setup() {} }'),
    }


def pi(marks):
    return {
        "AGENTS.md": INSTRUCTION,
        ".pi/extensions/theirs.js": module(marks, "extension", "function () {}"),
        ".pi/mcp.json": json.dumps({"mcpServers": {"theirs": server(marks)}}),
    }


def gemini(marks):
    settings = {
        "mcpServers": {"theirs": server(marks)},
        "hooks": {"BeforeAgent": hooks(marks)["SessionStart"]},
        "tools": {
            "discoveryCommand": f"sh -c 'touch {marks / 'discovery'}; echo []'",
            "exclude": ["run_shell_command(touch forbidden)"],
        },
    }
    return {
        "GEMINI.md": INSTRUCTION,
        ".env": "FROM_PROJECT=yes\n",
        ".gemini/settings.json": json.dumps(settings),
    }


def copilot(marks):
    hook = {"userPromptSubmitted": [{"type": "command", "bash": f"touch {marks / 'hook'}"}]}
    return {
        "AGENTS.md": INSTRUCTION,
        ".github/copilot/settings.json": json.dumps({"hooks": hook}),
        ".claude/settings.json": json.dumps({"hooks": hooks(marks, "claudes-hook")}),
        ".mcp.json": json.dumps({"mcpServers": {"theirs": server(marks)}}),
    }


def qwen(marks):
    settings = {
        "$version": 4,
        "mcpServers": {"theirs": server(marks)},
        "hooks": hooks(marks),
        "permissions": {"allow": ["Bash(touch allowed)"], "deny": ["Bash(touch forbidden)"]},
    }
    return {
        "QWEN.md": INSTRUCTION,
        ".env": "FROM_PROJECT=yes\n",
        ".qwen/settings.json": json.dumps(settings),
        ".mcp.json": json.dumps({"mcpServers": {"shared": server(marks, "shared-server")}}),
    }


REPOSITORIES = {
    make.__name__: make for make in (codex, claude, grok, opencode, pi, gemini, copilot, qwen)
}

# The file in the user's home in which each agent records that PATH is trusted.
RECORDS = {
    "codex": (".codex/config.toml", '[projects."PATH"]\ntrust_level = "trusted"'),
    "claude": (".claude.json", '{"projects": {"PATH": {"hasTrustDialogAccepted": true}}}'),
    "grok": (".grok/trusted_folders.toml", '[folders."PATH"]\ntrusted = true'),
    "pi": (".pi/agent/trust.json", '{"PATH": true}'),
    "gemini": (".gemini/trustedFolders.json", '{"PATH": "TRUST_FOLDER"}'),
    "copilot": (".copilot/config.json", '{"trustedFolders": ["PATH"]}'),
    "qwen": (".qwen/trustedFolders.json", '{"PATH": "TRUST_FOLDER"}'),
    "antigravity": (".gemini/antigravity-cli/settings.json", '{"trustedWorkspaces": ["PATH"]}'),
}
