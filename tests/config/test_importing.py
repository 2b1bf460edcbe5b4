"""Other tools' role files, from the file to the subagent that it becomes."""

import json
from textwrap import dedent

import pytest

from cockpit_core.config.importing.plan import apply_import, plan_import
from cockpit_core.config.importing.search import search_paths, search_usual_places
from cockpit_core.config.source import ConfigSource
from cockpit_core.model.errors import CockpitError

REVIEWER = "---\nname: reviewer\ndescription: Reviews.\ntools: Read, Grep\n---\nBe strict.\n"


class Importer:
    def __init__(self, root, home):
        self.root, self.home = root, home

    def write(self, name, text, encoding="utf-8"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(text).encode(encoding))
        return path

    def run(self, *paths):
        env = {"HOME": str(self.root / "user")}
        found = search_paths(paths) if paths else search_usual_places(self.root / "project", env)
        self.plan = plan_import(self.home, found)
        if self.plan.additions:
            apply_import(self.home, self.plan.additions)
        config = ConfigSource(self.home).current()
        assert config.warnings == ()
        return {one.name: config.subagents[one.name] for one in self.plan.additions}

    def one(self, name, text, **options):
        (subagent,) = self.run(self.write(name, text, **options)).values()
        assert subagent.problem is None
        self.notes = " ".join(self.plan.additions[0].notes)
        return subagent


@pytest.fixture
def importer(tmp_path, home):
    return Importer(tmp_path, home)


def test_a_claude_agent_brings_its_prompt_model_and_tools(importer):
    found = importer.one(
        "a.md",
        """\
        ---
        name: no
        description: Routes work.
        model: opus
        effort: high
        tools: Read, Bash, Agent(a, b)
        disallowedTools: Bash(git push:*), mcp__github
        isolation: worktree
        ---
        Route it.
        """,
    )
    assert (found.name, found.adapter, found.role) == ("no", "claude", "Route it.")
    assert (found.model, found.reasoning_effort, found.worktree) == ("opus", "high", True)
    assert (found.tools, found.approvals) == (("Read", "Bash", "Agent(a, b)"), "ask")
    assert found.deny == ("shell(git push *)", "mcp(github/*)")
    assert "Cannot enforce the limit in Agent(a, b)" in importer.notes


@pytest.mark.parametrize(
    "description",
    [
        r"Use it: often. Examples:\n\n<example>\nContext: x\n</example>",
        'Use it: often.\n\n<example>\nContext: x\nuser: "hi"\nassistant: "ho"\n</example>\n',
        '"Use it: often."\nmetadata: [',
    ],
)
def test_front_matter_that_is_not_yaml_is_read_by_line(importer, description):
    front = f"name: a\ndescription: {description}\nmodel: sonnet\ntools:\n\t- Write\n\t- Read"
    found = importer.one("a.md", f"---\n{front}\n---\nBody.")
    assert (found.description, found.model) == ("Use it: often.", "sonnet")
    assert found.tools == ("Write", "Read")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_role_saved_on_windows_is_the_same_role(importer, encoding):
    found = importer.one("a.md", REVIEWER.replace("\n", "\r\n"), encoding=encoding)
    assert (found.name, found.role, found.tools) == ("reviewer", "Be strict.", ("Read", "Grep"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", REVIEWER),
        ("a.md", "---\nname: a\npermissionMode: plan\n---\nx"),
        ("a.md", "---\nname: a\ndisallowedTools: [Write, Edit]\n---\nx"),
        ("a.md", "---\nmode: subagent\npermission:\n  edit: deny\n---\nx"),
        ("a.md", "---\nmode: subagent\npermission:\n  edit:\n    *: deny\n---\nx"),
        ("a.md", "---\ntools:\n  write: false\n  edit: false\n---\nx"),
        ("a.md", '---\ntools:\n  "*": false\n  read: true\n---\nx'),
        ("a.md", '---\npermissions:\n- {action: edit, resource: "*", effect: deny}\n---\nx'),
        ("a.toml", 'name = "a"\ndeveloper_instructions = "x"\nsandbox_mode = "read-only"'),
        ("agents.toml", '[a]\nprompt = "x"\npermissions = "readonly"'),
    ],
)
def test_each_way_to_say_read_only_is_kept(importer, name, text):
    assert importer.one(name, text).approvals == "read-only"


@pytest.mark.parametrize(
    ("name", "text", "left_out"),
    [
        ("a.md", "---\nname: a\npermissionMode: bypassPermissions\n---\nx", "bypassPermissions"),
        ("a.md", "---\nname: a\nmodel: inherit\nhooks:\n  Stop: run\n---\nx", "hooks"),
        ("a.md", '---\npermission:\n  bash:\n    "rm *": allow\n---\nx', "allow rules"),
        (
            "a.toml",
            'name = "a"\ndeveloper_instructions = "x"\nsandbox_mode = "danger-full-access"',
            "danger-full-access",
        ),
        ("a.toml", 'name = "a"\ndeveloper_instructions = "x"\nmcp_servers.s.command = "c"', "mcp"),
    ],
)
def test_nothing_that_widens_access_comes_across(importer, name, text, left_out):
    found = importer.one(name, text)
    assert (found.approvals, found.mode, found.model) == ("ask", "", "")
    assert (found.allow, found.mcp_servers) == ((), ())
    assert left_out in importer.notes


def test_an_opencode_agent_is_named_by_its_path_and_keeps_its_denials(importer):
    found = importer.one(
        ".opencode/agent/team/reviewer.md",
        """\
        ---
        mode: primary
        model: lab/big#high # a comment
        permission:
          task: deny
          webfetch: deny
          read:
            "*.env": deny
          bash:
            "*": deny
            "git *": allow
            "git push*": deny
        ---
        You are a reviewer. Go.
        """,
    )
    assert (found.name, found.description, found.mode) == ("team/reviewer", "reviewer.", "")
    assert (found.model, found.reasoning_effort, found.nested_agents) == ("lab/big", "high", False)
    assert found.deny == ("fetch(*)", "read(**/*.env)", "shell(git push*)")
    assert found.only == ("shell(git *)",)


@pytest.mark.parametrize(
    ("front", "field", "expected"),
    [
        ("disallowedTools: Edit(/migrations/**)", "deny", ("edit(migrations/**)",)),
        ("disallowedTools: Read(//etc/**), Read(/.env)", "deny", ("read(/etc/**)", "read(./.env)")),
        ("disallowedTools: Write(db/**), Read(~/**)", "deny", ("edit(**/db/**)", "read(~/**)")),
        ("disallowedTools: WebFetch(domain:a.example)", "deny", ("fetch(a.example)",)),
        ("disallowed-tool: Read, Bash(*)", "deny", ("read(**)", "shell(*)")),
        ("disabledTools: Bash\ndisallowedTools: WebFetch", "deny", ("fetch(*)", "shell(*)")),
        ("tools: Read, Bash(git diff:*)", "only", ("shell(git diff *)",)),
        ("tools: Read, Bash(git diff | head)", "tools", ("Read",)),
        ("tools: Edit, Bash(ls)\ndisallowedTools: Bash", "tools", ("Edit",)),
        ("tool: Read", "tools", ("Read",)),
        ("description: Not: YAML\ntool: Read", "tools", ("Read",)),
        ("readonly: true", "approvals", "read-only"),
        ("mode: all\nread_only: yes", "approvals", "read-only"),
        ("permisionMode: plan", "approvals", "read-only"),
        ("tools: [read_file, replace]", "deny", ("shell(*)", "fetch(*)")),
        ("tools: [read_file, run_shell_command(git)]", "only", ("shell(git *)",)),
        ('permission:\n  "*": deny\n  bash: {"git log*": allow}', "only", ("shell(git log* *)",)),
        ('permission:\n  edit: {"*": deny, "*.md": allow}', "only", ("edit(**/*.md)",)),
        ('permission:\n  bash: {"git *": deny, "git log": allow}', "deny", ("shell(git *)",)),
    ],
)
def test_a_restriction_that_our_rules_can_express_comes_across(importer, front, field, expected):
    found = importer.one("a.md", f"---\nname: a\n{front}\n---\nWork.")
    assert getattr(found, field) == expected


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("a.md", "---\nname: a\ncolor: red\nnetwork: false\n---\nx", "Not carried over: network."),
        ("a.md", "---\nname: a\nIMPORTANT: never push\n---\nx", "IMPORTANT"),
        ("a.md", "---\nname: a\nisolation: remote\n---\nx", "isolation remote"),
        ("a.md", "---\nname: a\ndisallowedTools: Edit(*.{a,b})\n---\nx", "Edit(*.{a,b})"),
        ("a.md", "---\npermission:\n  read: ask\n---\nx", "asking before read"),
        ("a.toml", 'name = "a"\ndeveloper_instructions = "x"\nfeatures.apps = false', "features"),
        ("agents.toml", '[a]\nprompt = "x"\nsandbox = true', "sandbox"),
    ],
)
def test_whatever_else_a_role_says_is_named(importer, name, text, named):
    importer.one(name, text)
    assert named in importer.notes


def test_the_usual_places_are_searched_and_the_project_wins(importer):
    importer.write("project/.claude/agents/deep/r.md", REVIEWER)
    importer.write("user/.claude/agents/r.md", REVIEWER.replace("strict", "lax"))
    importer.write("user/.codex/agents.toml", '[old]\nprompt_file = "prompts/old.md"')
    importer.write("user/.codex/prompts/old.md", "You are an elder.")
    importer.write("user/.codex/agents/r.toml", 'developer_instructions = "Own it."\nmodel = "m"')
    importer.write(
        "user/.codex/config.toml",
        "[agents]\nmax_threads = 6\n"
        '[agents.reviewer]\ndescription = "Declared."\nconfig_file = "agents/r.toml"',
    )
    importer.write("user/.config/opencode/p.txt", "From a file.")
    importer.write(
        "user/.config/opencode/opencode.jsonc", '{"agent": {"oc": {"prompt": "{file:./p.txt}"},},}'
    )
    importer.write("user/.gemini/agents/g.md", "---\nname: g\n---\nHello.")
    found = importer.run()
    assert {name: (one.adapter, one.role) for name, one in found.items()} == {
        "reviewer": ("claude", "Be strict."),
        "reviewer-codex": ("codex", "Own it."),
        "old": ("codex", "You are an elder."),
        "oc": ("opencode", "From a file."),
        "g": ("gemini", "Hello."),
    }
    assert found["reviewer-codex"].description == "Declared."
    (shadowed,) = importer.plan.skipped
    assert shadowed.file.endswith("user/.claude/agents/r.md")
    assert importer.run() == {}
    assert importer.plan.present == list(found)


def test_each_bad_file_or_agent_is_skipped_alone_with_its_reason(importer):
    importer.write("secret.md", "Private.")
    bad = {
        "README.md": ("# Agents", None, "no front matter"),
        "open.md": ("---\nname: a\nBody", 1, "never ends"),
        "nameless.md": ("---\ndescription: x\n---\nBody", None, "no name"),
        "mode.md": ("---\nname: a\npermissionMode: plna\n---\nBody", 3, "plna"),
        "tools.md": ("---\nname: a\ntools: [Read]\n<<<<<<< HEAD\n---\nBody", 3, "name of a tool"),
        "off.md": ("---\nmode: all\ndisable: true\n---\nBody", 3, "switched off"),
        "twice.md": ("---\nname: a\ntools: Read\ntools: Bash\n---\nBody", 3, "comes twice"),
        "syntax.toml": ('name = "a"\nmodel = x', 2, "not valid TOML"),
        "agents.toml": ('[ok]\nprompt = "x"\n[a]\nprompt_file = "../secret.md"', 4, "outside"),
    }
    for name, (text, _, _) in bad.items():
        importer.write(f"roles/{name}", text)
    importer.write("roles/r.md", REVIEWER)
    (importer.root / "roles/loop").symlink_to(".")
    assert set(importer.run(importer.root / "roles")) == {"ok", "reviewer"}
    skipped = {one.file.rpartition("/")[2]: one for one in importer.plan.skipped}
    assert set(skipped) == set(bad)
    for name, (_, line, reason) in bad.items():
        assert skipped[name].line == line
        assert reason in skipped[name].reason


def test_a_changed_original_is_reported_and_the_copy_is_left_alone(importer):
    importer.one("a.md", REVIEWER)
    assert importer.run(importer.write("a.md", REVIEWER + "More.")) == {}
    assert "now differ" in importer.plan.skipped[0].reason
    assert (importer.home / "roles/reviewer.md").read_text() == "Be strict.\n"


@pytest.mark.parametrize(
    ("line", "difference"),
    [
        ("model: opus", "model"),
        ("effort: high", "effort"),
        ("tools: Bash", "tools"),
        ("permissionMode: plan", "being read-only"),
        ("disallowedTools: WebFetch", "denials"),
    ],
)
def test_an_original_whose_settings_alone_changed_is_reported(importer, line, difference):
    importer.one("a.md", "---\nname: a\n---\nWork.")
    assert importer.run(importer.write("a.md", f"---\nname: a\n{line}\n---\nWork.")) == {}
    assert f"now differ in {difference}." in importer.plan.skipped[0].reason


def test_a_new_agent_with_an_old_ones_prompt_is_still_new(importer):
    importer.one("agents.toml", '[a]\nprompt = "x"')
    assert importer.one("agents.toml", '[b]\nprompt = "x"\n[a]\nprompt = "x"').name == "b"


def test_odd_names_and_prompts_read_back_as_they_were_shown(importer):
    prompt = "---\nkey: value\n---"
    found = importer.one("a.md", f"---\nname: 评审\u200b\ndescription: [WIP]\n---\n{prompt}")
    assert (found.name, found.description, found.role) == ("评审", "[WIP]", prompt)
    assert importer.run(importer.root / "a.md") == {}
    assert importer.plan.present == ["评审"]


def test_a_name_cannot_steer_where_its_role_is_written(importer):
    (importer.home / "roles").mkdir()
    (importer.home / "roles/mine.md").write_text("Mine.")
    found = importer.one("a.md", "---\nname: '../Mine\"]'\n---\nTheirs.")
    assert (found.name, found.role) == ('../Mine"]', "Theirs.")
    assert sorted(path.name for path in importer.home.rglob("*.md")) == ["mine-2.md", "mine.md"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_config_is_only_added_to_and_loses_no_subagent(importer, encoding):
    before = "# mine\r\n[idle]\r\ntimeout = 5".encode(encoding)
    (importer.home / "config.toml").write_bytes(before)
    names = set(ConfigSource(importer.home).current().subagents)
    importer.one("a.md", REVIEWER)
    assert (importer.home / "config.toml").read_bytes().startswith(before)
    assert set(ConfigSource(importer.home).current().subagents) == names | {"reviewer"}


def test_config_json_is_left_as_it_is(importer):
    text = json.dumps({"subagents": {"reviewer": {"adapter": "pi"}}})
    (importer.home / "config.json").write_text(text)
    assert importer.one("a.md", REVIEWER).name == "reviewer-claude"
    assert (importer.home / "config.json").read_text() == text


def test_a_config_that_cannot_be_added_to_is_not_touched(importer):
    (importer.home / "config.toml").write_text("subagents = {a = {}}")
    with pytest.raises(CockpitError, match=r"\[subagents.NAME\]"):
        importer.one("a.md", REVIEWER)
    assert [path.name for path in importer.home.iterdir()] == ["config.toml"]


def test_a_colon_may_be_part_of_a_tools_name(importer):
    tools = "tools: Bash, mcp:github, docs:pdf:read\ndisallowedTools: Bash:rm"
    found = importer.one("a.md", f"---\nname: a\n{tools}\n---\nx")
    assert found.tools == ("Bash", "mcp:github", "docs:pdf:read")
    assert "Cannot enforce disallowedTools Bash:rm" in importer.notes


def test_a_folder_of_anything_gives_only_its_roles_and_says_why_not_the_rest(importer):
    described = "---\nname: {}\ndescription: Helps.\n{}---\nText"
    roles = {"plugin/agents/a.md": "---\nname: a\n---\nx", "b.md": described.format("b", "")}
    others = {
        "plugin/commands/c.md": described.format("c", "model: opus\n"),
        "pdf/agents/d.md": described.format("d", ""),
        "e.md": described.format("e", "argument-hint: FILE\n"),
        "posts/f.md": described.format("f", "date: 2026-01-01\n"),
        "people/g.md": "---\nname: Grace\n---\nHer life",
        "shell.toml": '[theme]\nprompt = "$ "',
    }
    for name, text in (roles | others | {"pdf/SKILL.md": described.format("pdf", "")}).items():
        importer.write(f"pack/{name}", text)
    assert set(importer.run(importer.root / "pack")) == {"a", "b"}
    skipped = {each.file.partition("pack/")[2]: each.reason for each in importer.plan.skipped}
    assert set(skipped) == set(others)
    assert all("give its own path" in reason for reason in skipped.values())
    assert set(importer.run(importer.root / "pack/e.md")) == {"e"}
