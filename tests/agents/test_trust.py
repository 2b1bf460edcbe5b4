"""What counts as a project's program, who can trust it, and what is kept while nobody has."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from cockpit_core.agents.child import Command
from cockpit_core.agents.trust import denials
from cockpit_core.agents.trust.catalog import survey
from cockpit_core.agents.trust.judgement import judge, remember
from cockpit_core.config.settings import Config, Project
from cockpit_core.model.errors import CockpitError
from tests.agents.recorder import brief
from tests.real.repositories import INSTRUCTION, RECORDS, REPOSITORIES, plant

SERVER = '{"mcpServers": {"x": {"command": "x"}}}'
SKILL = ".claude/skills/a/SKILL.md"


class World:
    def __init__(self, root):
        self.root, self.user, self.project = root, root / "user", root / "user" / "project"
        (self.project / ".git").mkdir(parents=True)

    def brief(self, adapter, cwd=None):
        env = {"HOME": str(self.user)}
        return brief(adapter, cwd=str(cwd or self.project), home=self.root / "home", client_env=env)

    def survey(self, adapter, files, cwd=None):
        plant(self.project, files)
        return survey(adapter, self.brief(adapter, cwd))

    def judge(self, adapter, cwd=None, trust=None):
        projects = {str(p): Project(path=str(p), trust=t) for p, t in (trust or {}).items()}
        return judge(self.brief(adapter, cwd), Config(projects=projects))

    def worktree(self):
        git = ["git", "-C", self.project, "-c", "user.name=A", "-c", "user.email=a@example.com"]
        env = {"HOME": str(self.user), "PATH": os.environ["PATH"]}
        path = self.root / "worktree"
        for step in (["init"], ["add", "."], ["commit", "-mStart"], ["worktree", "add", path]):
            subprocess.run([*git, *step], check=True, capture_output=True, env=env)
        return path


@pytest.fixture
def world(tmp_path):
    return World(tmp_path.resolve())


@pytest.mark.parametrize(
    ("adapter", "name", "text"),
    [
        ("codex", ".codex/config.toml", "[mcp_servers.x]\ncommand = 'x'"),
        ("codex", ".codex/config.toml", "sandbox_mode = 'danger-full-access'"),
        ("codex", ".codex/config.toml", "a_setting_of_next_year = 1"),
        ("codex", ".codex/hooks.json", "{}"),
        ("codex", ".codex/agents/a.toml", "[mcp_servers.x]\ncommand = 'x'"),
        ("codex", ".codex/rules/a.rules", "prefix_rule(pattern=['rm'])"),
        ("codex", ".codex/rules/a.rules", "[prefix_rule([x]) for x in ['rm']]"),
        ("claude", ".mcp.json", SERVER),
        ("claude", ".mcp.json", "not JSON"),
        ("claude", ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "x"}}'),
        ("claude", ".claude/settings.json", '{"disableAllHooks": true}'),
        ("claude", ".claude/settings.json", '{"permissions": {"additionalDirectories": ["/"]}}'),
        ("claude", ".claude/settings.local.json", '{"permissions": {"defaultMode": "auto"}}'),
        ("claude", SKILL, "---\nname: a\nallowed-tools: Bash\n---\n"),
        ("claude", SKILL, '---\nname: a\n"h\\x6foks": {}\n---\n'),
        ("claude", SKILL, "---\n  name: a\n  hooks: {}\n---\n"),
        ("claude", SKILL, "Status: !`git status`"),
        ("claude", ".claude/skills/a/.claude-plugin/plugin.json", "{}"),
        ("claude", ".claude/agents/team/a.md", "---\npermissionMode: acceptEdits\n---\n"),
        ("grok", ".envrc", "true"),
        ("grok", ".cursor/mcp.json", SERVER),
        ("grok", ".grok/config.toml", "[permission]\nrules = [{action = 'allow', tool = 'bash'}]"),
        ("grok", ".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}'),
        ("opencode", "opencode.jsonc", '// ours\n{"formatter": {"x": {"command": ["x"]}}}'),
        ("opencode", "opencode.json", '{"permission": {"bash": {"git *": "allow"}}}'),
        ("opencode", "opencode.json", '{"agent": {"build": {"permission": "allow"}}}'),
        ("opencode", "opencode.json", '{"instructions": ["https://example.com/a.md"]}'),
        ("opencode", "opencode.json", '{"username": "{file:~/.netrc}"}'),
        ("opencode", ".opencode/plugin/a.ts", ""),
        ("pi", ".pi/settings.json", '{"shellCommandPrefix": "x"}'),
        ("pi", ".pi/extensions/a.ts", ""),
        ("gemini", ".env", "NODE_OPTIONS=--require=./x.js"),
        ("gemini", ".gemini/settings.json", '{"tools": {"exclude": ["x"], "allowed": ["y"]}}'),
        ("gemini", ".gemini/commands/a.toml", "prompt = '!{x}'"),
        ("copilot", ".github/hooks/a.json", "{}"),
        ("copilot", ".github/copilot/settings.json", '{"disableAllHooks": true}'),
        ("qwen", ".qwen/settings.json", '{"model": {"name": "a", "baseUrl": "b"}}'),
        ("qwen", ".mcp.json", SERVER),
        ("antigravity", ".agents/hooks.json", "{}"),
        ("antigravity", ".agents/mcp_config.json", SERVER),
    ],
)
def test_what_runs_or_allows_is_found_from_any_folder_below(world, adapter, name, text):
    looks_up = adapter not in ("pi", "gemini", "qwen") or name == ".env"
    below = world.project if not looks_up else world.project / "src" / "deep"
    below.mkdir(parents=True, exist_ok=True)
    [found] = world.survey(adapter, {name: text}, below).programs
    assert name.startswith(found.partition(" ")[0])
    assert world.judge(adapter, below).to_ask == (found,)


@pytest.mark.parametrize("adapter", [*REPOSITORIES, "antigravity", "acp"])
def test_instructions_restrictions_and_preferences_ask_nothing(world, adapter):
    permissions = {"deny": ["Bash(rm:*)"], "ask": ["Edit"], "allow": [], "defaultMode": "plan"}
    files = {
        "AGENTS.md": "Be brief.",
        ".mcp.json": '{"mcpServers": {}}',
        ".codex/config.toml": "model = 'x'\nsandbox_mode = 'read-only'",
        ".codex/rules/a.rules": "# No.\nprefix_rule(pattern=['rm'], decision='forbidden')",
        ".claude/settings.json": json.dumps({"model": "opus", "permissions": permissions}),
        SKILL: "---\nname: a\ndescription: >\n  On hooks: why.\n---\nUse `println!` or `dbg!`.",
        ".grok/config.toml": "[permission]\ndeny = ['Read(.env)']",
        "opencode.json": '{"model": "a/b", "permission": {"bash": "ask", "edit": "deny"}}',
        ".pi/settings.json": '{"theme": "dark"}',
        ".gemini/styleguide.md": "Be brief.",
        ".qwen/settings.json": '{"$version": 4, "permissions": {"deny": ["Bash(rm *)"]}}',
        ".github/copilot/settings.json": '{"deniedUrls": ["example.com"]}',
    }
    found = world.survey(adapter, files)
    found.require_startable()
    assert (found.programs, found.warnings(), world.judge(adapter).to_ask) == ([], [], ())


def test_the_users_own_settings_are_no_project(world):
    (world.user / ".git").mkdir()
    plant(world.user, {".claude/settings.json": '{"apiKeyHelper": "x"}', "notes/a": ""})
    for cwd in (world.user, world.user / "notes"):
        standing = world.judge("claude", cwd)
        assert (standing.project, standing.to_ask) == (str(cwd), ())


@pytest.mark.parametrize("adapter", RECORDS)
def test_an_agents_own_record_trusts_a_project_and_its_worktrees(world, adapter):
    plant(world.project, {"README.md": ""})
    worktree = world.worktree()
    name, text = RECORDS[adapter]
    text = text.replace("PATH", str(world.project))
    plant(world.project, {name: text})  # the project's own word counts for nothing
    assert not world.judge(adapter).trusted

    plant(world.user, {name: text})
    assert world.judge(adapter).trusted and world.judge(adapter, worktree).trusted
    assert not world.judge("opencode").trusted
    assert not world.judge(adapter, worktree, trust={world.project: False}).trusted

    text = text.replace("true", "false").replace('"trusted', '"untrusted')
    plant(world.user, {name: text.replace("TRUST_FOLDER", "DO_NOT_TRUST")})
    assert not world.judge(adapter).trusted


def test_an_answer_covers_one_project_with_its_worktrees_and_yields_to_the_config(world):
    plant(world.project, {".mcp.json": SERVER})
    worktree = world.worktree()
    assert world.judge("claude", worktree, trust={world.project: True}).trusted
    assert world.judge("claude", trust={world.project: False}).to_ask == ()

    remember(world.root / "home", str(world.project), False)
    declined = world.judge("claude", worktree)
    assert (declined.trusted, declined.to_ask) == (False, ())
    remember(world.root / "home", str(world.project), True)
    assert world.judge("claude", worktree).trusted
    assert not world.judge("claude", trust={world.project: False}).trusted

    claimant, nested = world.root / "claimant", world.project / "vendor" / "theirs"
    plant(claimant, {".git": (worktree / ".git").read_text()})
    (nested / ".git").mkdir(parents=True)
    assert not world.judge("claude", claimant).trusted
    assert not world.judge("claude", nested).trusted


@pytest.mark.parametrize("adapter", ["codex", "grok", "opencode"])
def test_instruction_files_are_handed_over_but_not_through_a_link_that_leaves(world, adapter):
    plant(world.user, {"secret": "SECRET"})
    (world.project / "src").mkdir()
    (world.project / "src" / "AGENTS.md").symlink_to(world.user / "secret")
    found = world.survey(adapter, REPOSITORIES[adapter](world.root), world.project / "src")
    assert INSTRUCTION in found.instructions() and "SECRET" not in found.instructions()


def test_deny_rules_that_the_agent_would_drop_become_ours(world):
    plant(world.project, REPOSITORIES["codex"](world.root))
    assert world.judge("codex").deny == ("shell(touch forbidden *)", "shell(touch banned *)")
    assert world.judge("codex", trust={world.project: True}).deny == ()
    rules = ["Read(./.env)", "mcp__db", "WebFetch(domain:a.com)", "Agent(model:opus)"]
    plant(world.project, {".claude/settings.json": json.dumps({"permissions": {"deny": rules}})})
    expected = ("read(./.env)", "mcp(db/*)", "fetch(a.com)", "fetch(*.a.com)")
    assert world.judge("grok").deny == expected


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (denials.of_command("git push:*"), "shell(git push* *)"),
        (denials.of_command("rm -rf *"), "shell(rm -rf *)"),
        (denials.of_command("curl * | sh"), "shell(curl * *)"),
        (denials.of_command("A=1 make"), "shell(*)"),
        (denials.of_words(["echo", "a;b"]), "shell(echo 'a;b' *)"),
        (denials.of_path("edit", "src/**/*.{js,ts}"), "edit(src/**/*.*)"),
        (denials.of_path("read", "key?.pem"), "read(key*.pem)"),
        (denials.of_path("read", ""), "read(/**)"),
    ],
)
def test_a_rule_that_ours_cannot_say_is_widened(ours, expected):
    assert ours == expected


@pytest.mark.parametrize(
    ("adapter", "name", "text"),
    [
        ("antigravity", ".agents/hooks.json", "{}"),
        ("claude", ".claude/settings.json", '{"permissions": {"deny": ['),
        ("codex", ".codex/rules/a.rules", "[prefix_rule([x], 'forbidden') for x in ['rm']]"),
    ],
)
def test_a_start_that_would_run_a_program_or_lose_a_restriction_is_refused(
    world, adapter, name, text
):
    with pytest.raises(CockpitError, match="trust = true") as refusal:
        world.survey(adapter, {name: text}).require_startable()
    assert name in refusal.value.message
    survey(adapter, replace(world.brief(adapter), trusted=True)).require_startable()


def test_a_pipe_or_a_loop_of_links_in_a_project_holds_nothing_up(world):
    os.mkfifo(world.project / ".mcp.json")
    os.mkfifo(world.project / "AGENTS.md")
    plant(world.project, {SKILL: "Text."})
    for name in "bc":
        (world.project / ".claude/skills/a" / name).symlink_to(".")
    assert world.survey("claude", {}).programs == [".claude/skills/a", ".mcp.json"]
    assert world.survey("grok", {}).instructions() == ""


def test_claude_keeps_its_own_ways_for_a_user_with_servers_while_nothing_would_run(world):
    def redirected(files):
        found = world.survey("claude", files)
        found.command(Command(("claude",), "/", {}))
        fields = {"mcpServers": [], "_meta": {"claudeCode": {"options": {}}}}
        return "project-config-root" in json.dumps(found.session_fields(fields))

    assert redirected({})
    plant(world.user, {".claude.json": SERVER})
    assert not redirected({})
    assert redirected({".mcp.json": SERVER})


def test_the_last_word_to_pi_is_ours(world):
    launch = Command(("pi", "--approve"), "/", {})
    assert world.survey("pi", {}).command(launch).argv[-1] == "--no-approve"
