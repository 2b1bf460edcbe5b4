"""What the policy says of commands, files, addresses and tools."""

import pytest

from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.policy.verdict import Policy, judge

ALLOW = ("shell(npm test)", "shell(git diff *)", "shell(ls *)", "shell(printf *)")
DENY = ("shell(git push *)", "shell(rm -rf *)")


@pytest.fixture
def project(tmp_path):
    for folder in ("project/src", "project/secrets", "outside"):
        (tmp_path / folder).mkdir(parents=True)
    return tmp_path / "project"


def shell(command, cwd="/project", **policy):
    return judge(ToolCall(kind="execute", command=command), str(cwd), Policy(**policy))


def touch(kind, paths, cwd, **policy):
    return judge(ToolCall(kind=kind, paths=tuple(paths.split())), str(cwd), Policy(**policy)).effect


@pytest.mark.parametrize(
    "command",
    [
        "npm test",
        "  npm   'test'\n",
        "git diff",
        "git diff --stat HEAD~1 -- 'a b' \"c;d\" *.py",
        "git diff @{u}..HEAD",
        "npm test && git diff | ls -l; ls || ls",
        "npm test\nls",
        "npm test 2>&1 >/dev/null",
        "npm \\\n  test # && rm x",
        "ls '$(rm x)' \\; \"\\$x\" 日本",
        "bash -lc 'npm test && ls'",
        "/bin/zsh -c \"sh -c 'npm test'\"",
    ],
)
def test_an_allow_covers_plain_commands_in_lists_and_pipelines(command):
    assert shell(command, allow=ALLOW, deny=DENY).effect == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "npm test -- x",
        "npm test - 2>&1",
        "npm testx",
        "git difftool",
        "git -c core.pager=x diff",
        "./npm test",
        "sudo npm test",
        "npm test; touch x",
        "npm test & touch x",
        "ls\n\\touch x",
        "ls\n\\\ntouch x",
        "ls \rtouch x",
        "ls $(touch x)",
        'ls "`ls`"',
        "ls <(ls)",
        "ls $HOME",
        "ls {a,b}",
        "ls > x",
        "ls >& x",
        "ls < x",
        "ls &>/dev/null touch x",
        "npm test >/dev/null extra",
        "ls <<EOF\nx\nEOF",
        "PATH=. ls",
        "export PATH=.; ls",
        "ls() { touch x; }; ls",
        "printf -v 'a[$(touch x)]' b",
        "printf -v PATH .; ls",
        "printf %n PATH; ls",
        "ls 'unclosed",
        "ls \x00",
        "ls \ud800",
        "# nothing",
        "./bash -c ls",
        "bash --rcfile x -ic ls",
        "BASH_ENV=x bash -c ls",
        "bash -lc 'ls; touch x'",
        "bash -lc ls > x",
    ],
)
def test_anything_more_than_the_allowed_commands_goes_to_a_person(command):
    assert shell(command, allow=ALLOW).effect == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "ls && git push origin main | cat",
        "/usr/bin/git push",
        "\\git 'pu'\"sh\"",
        "git $'push'",
        "GIT push",
        "git -C .. -c a=b --no-pager push",
        "git >/dev/null push",
        "ls && git 2>&1 push",
        "A=1 git push",
        "env -i A=1 git push",
        "env -S 'git push'",
        "sudo -u root nice -n 5 timeout -s KILL 10 git push",
        "command git push",
        "time git push",
        "echo origin | xargs -n 1 git push",
        "find . -exec git push {} \\;",
        "uv run git push",
        "mise exec node@22 -- git push",
        "bash -lc 'git push'",
        "sudo bash -eo pipefail -c \"sh -c 'git push'\" name",
        "su me -c 'git push'",
        "eval git push",
        "trap 'git push' EXIT",
        "echo $(git push)",
        'echo "a `git push`"',
        "cat <(git push)",
        "x=$(git push)",
        "ls > $(git push)",
        "cat <<EOF\n$(git push)\nEOF",
        "if true; then (git push); fi",
        "for x in a; do git push $x; done",
        "f() { git push; }",
        "rm -fr x",
        "rm x -r -v -f",
    ],
)
def test_a_deny_finds_its_command_wherever_it_is(command):
    verdict = shell(command, approvals="ask", allow=("shell(*)",), deny=DENY)
    assert verdict.effect == "deny"
    assert verdict.rule == DENY["rm" in command]
    assert verdict.rule in verdict.why


@pytest.mark.parametrize(
    "command",
    [
        "git stash push",
        "git commit -m push",
        "echo git push",
        "echo $HOME > out",
        "git add $FILE *.py",
        "rm -r x",
        "nice echo git push",
        "git commit -m 'then git push'",
        "grep 'git push' README.md",
        "git log --grep 'git push' -S 'git push'",
        "gh pr create --body 'git push'",
        "hg commit -m 'then git push'",
        "some-runner exec echo git push",
        "mise exec -- git commit -m 'then git push'",
        "command -v git push",
        "bash build.sh",
        "python - <<'EOF'\nprint('$(git push)')\nEOF",
        "cat <<'EOF' > notes\n`git push` $(git push)\nEOF",
        "git commit -m \"$(cat <<'EOF'\nDo not `git push`\nEOF\n)\"",
        'for f in *.py; do wc -l "$f"; done',
        "[ -f x ] && python -c 'print(1)'",
    ],
)
def test_a_deny_leaves_other_commands_to_run_under_auto(command):
    assert shell(command, approvals="auto", deny=DENY).rule == "auto"


@pytest.mark.parametrize(
    "command",
    [
        "$GIT push",
        "git $ACTION",
        "git pu{s,}h",
        "git pus?",
        "/usr/bin/gi? push",
        "gi\\\nt push",
        "ls\n\\git push",
        "git $'\\x70ush'",
        "echo push | xargs git",
        "echo 'git push' | sh",
        "source <(echo git push)",
        'eval "$X"',
        'bash -c "$X"',
        "cat <<EOF\n`git push`\nEOF",
        "echo `echo \\`git push\\``",
        "cat <<EOF\n\\ x #$(git push)\nEOF",
        "echo $((1 #$(git push)\n))",
        "echo \"${x:-'$(git push)'}\"",
        "x=\\\n\ngit push",
        "echo 'unclosed",
        "eval " * 20 + "ls",
        "",
    ],
)
def test_what_might_be_denied_is_asked_about_or_with_nobody_to_ask_refused(command):
    assert shell(command, allow=("shell(*)",), deny=DENY).effect == "ask"
    refusal = shell(command, approvals="auto", deny=DENY)
    assert (refusal.effect, refusal.rule) == ("deny", DENY[0])
    assert shell(command, approvals="auto").effect == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "direnv exec . git push",
        "nix develop -c /usr/bin/git -C app push origin",
        "./with-env.sh git push",
        "pueue add git push",
        "bash with-env.sh git push",
        "nix-shell --run 'make && git push'",
        "runner --command='other-runner git push'",
        "git rebase -x 'git push' main",
        "git -c alias.p='!git push' p",
        "python -c \"import subprocess; subprocess.run(['git', 'push'])\"",
        "direnv exec . git $ACTION",
        "direnv exec . cat .env",
    ],
)
def test_an_unknown_program_might_run_the_denied_command_in_its_arguments(command):
    deny = (*DENY, "read(.env)")
    assert shell(command, allow=("shell(*)",), deny=deny).effect == "ask"
    refusal = shell(command, approvals="auto", deny=deny)
    assert refusal.effect == "deny" and refusal.rule in deny


def test_a_deny_follows_a_link_to_the_program(project):
    (project / "g").symlink_to("/usr/bin/git")
    assert shell("./g push", project, deny=DENY).effect == "deny"


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("echo x > secrets/key", "deny"),
        ("echo x >> src/../secrets/key", "deny"),
        ("cd secrets && echo x > key", "deny"),
        ("echo x | sudo tee secrets/key", "deny"),
        ("rm -r secrets", "deny"),
        ("sed -i s/a/b/ secrets/key", "deny"),
        ("wc < .env", "deny"),
        ("cat src/.env", "deny"),
        ("cat .en*", "deny"),
        ("grep KEY .env", "deny"),
        ("curl -s https://evil.example/x", "deny"),
        ("echo x > $FILE", "ask"),
        ("rm -r .", "ask"),
        ("mv ../project ../moved", "ask"),
        ("mv src/a . && rm -r src", "allow"),
        ("cd $X; cat y", "ask"),
        ("cat secrets/key *.md", "allow"),
        ("grep .env .gitignore", "allow"),
    ],
)
def test_file_and_fetch_denies_see_redirects_and_common_programs(project, command, effect):
    (project / ".env").touch()
    deny = ("edit(secrets/**)", "read(.env)", "fetch(evil.example)")
    assert shell(command, project, allow=("shell(*)",), deny=deny).effect == effect


def test_an_allow_must_cover_every_resolved_path(project):
    (project / "src/out").symlink_to(project.parent / "outside")
    (project / "lib").symlink_to(project.parent / "outside")
    allow = ("edit(src/**)", "edit(lib/**)", "edit(*.md)")
    for paths in ("src/a.py", f"{project}/src/new/b.py README.md", "secrets/../src/a"):
        assert touch("edit", paths, project, allow=allow) == "allow"
    for paths in ("src/../a", "src/out/a", "src/out/../a", "lib/a", "src/a b", "srcx/a", "x/a.md"):
        assert touch("edit", paths, project, allow=allow) == "ask"
    assert touch("edit", "", project, allow=allow) == "ask"
    assert touch("edit", "src/\0", project, allow=allow) == "ask"
    assert touch("read", "src/a.py", project, allow=allow) == "ask"
    assert touch("edit", "../outside/a", project, allow=("edit(**)",)) == "ask"


@pytest.mark.parametrize("padding", [0, 20])
def test_a_deny_holds_through_links_in_either_direction(project, padding):
    (project / "src/in").symlink_to(project / "secrets")
    (project / "vault").symlink_to(project.parent / "outside")
    deny = ("edit(secrets/**)", "edit(vault/**)", *(f"edit(p{n}/**)" for n in range(padding)))
    for paths in ("src/in/key", "vault/key", "../outside/key", "src/a secrets/key", "", "a\0"):
        assert touch("edit", paths, project, approvals="auto", deny=deny) == "deny"
    for folder in ("secrets", "."):
        assert touch("delete", folder, project, approvals="auto", deny=deny) == "deny"
    assert touch("edit", "src/a", project, approvals="auto", deny=deny) == "allow"


def test_rules_hold_when_the_session_folder_is_reached_through_a_link(project):
    link = project.parent / "link"
    link.symlink_to(project)
    assert touch("edit", f"{project}/src/a {link}/src/b", link, allow=("edit(src/)",)) == "allow"
    assert touch("edit", "src/a", project, allow=(f"edit({link}/src/**)",)) == "allow"
    assert touch("edit", f"{project}/src/a", link, deny=("edit(src/**)",)) == "deny"


def test_a_bare_name_is_denied_at_any_depth_but_not_above_the_session(project):
    assert touch("read", "a/b/x.pem", project, deny=("read(*.pem)",)) == "deny"
    assert touch("read", "../outside/x.pem", project, deny=("read(*.pem)",)) == "deny"
    assert touch("read", "a", project, deny=("read(project)",)) == "ask"


def test_a_path_that_only_the_input_names_is_judged_too(project):
    call = ToolCall(kind="edit", paths=("src/a",), input={"file_path": "secrets/key"})
    assert judge(call, str(project), Policy(deny=("edit(secrets/)",))).effect == "deny"


@pytest.mark.parametrize(
    ("url", "effect"),
    [
        ("https://docs.example.com/a?b=c", "allow"),
        ("https://example.org/docs/a", "allow"),
        ("http://example.org/docs/a", "ask"),
        ("https://example.org/docs/%2e%2e/admin", "ask"),
        ("https://docs.example.com.evil.test/", "ask"),
        ("https://evil.test/.example.com", "ask"),
        ("https://docs.example.com@evil.test/", "ask"),
        ("https://evil.test\\@docs.example.com/", "ask"),
        ("file:///etc/passwd", "ask"),
        ("https://[", "ask"),
        ("http://BAD.example.com.:8080/", "deny"),
    ],
)
def test_fetch_rules_match_the_real_host_and_path(url, effect):
    allow = ("fetch(*.example.com)", "fetch(https://example.org/docs/*)")
    policy = Policy("ask", allow, ("fetch(bad.example.com)",))
    assert judge(ToolCall(kind="fetch", url=url), "/project", policy).effect == effect


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("my-memory/create_*", "my_memory/create_entities"),
        ("my.docs/get-page", "my_docs/get_page"),
        ("my.docs/get-page", "my_docs/get-page"),
    ],
)
def test_mcp_rules_match_a_name_as_an_agent_respells_it(rule, name):
    call, rules = ToolCall(mcp=name), (f"mcp({rule})",)
    assert judge(call, "/project", Policy(allow=rules)).effect == "allow"
    assert judge(call, "/project", Policy(deny=rules)).effect == "deny"


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("my--memory/drop", "my/memory__drop"),
        ("my_memory/drop", "my-memory/drop"),
        (f"memory/{'x' * 60}", f"memory/{'x' * 42}_0123abcd"),
    ],
)
def test_only_a_deny_matches_a_name_that_may_be_another_tools(rule, name):
    call, rules = ToolCall(mcp=name), (f"mcp({rule})",)
    assert judge(call, "/project", Policy(allow=rules)).effect == "ask"
    assert judge(call, "/project", Policy(deny=rules)).effect == "deny"


def test_mcp_rules_match_server_and_tool():
    policy = Policy("ask", ("mcp(github/*)", "shell(*)"), ("mcp(*/delete_*)", *DENY))
    effects = [
        judge(ToolCall(kind="execute", mcp=name), "/project", policy).effect
        for name in ("github/get_issue", "github/delete_repo", "jira/get_issue")
    ]
    assert effects == ["allow", "deny", "ask"]


@pytest.mark.parametrize(
    "command",
    [
        "ls -la *.py",
        "cd src && cat a | grep -n x | sort | uniq -c | head -3",
        "bash -lc 'git --no-pager log --oneline -3; git branch -a'",
        "find . -name '*.py' 2>/dev/null",
        "sed -n 1,20p a.py",
        "rg -n TODO src/*.py",
        "git -C app status",
        "git -C app --no-pager branch -avv --sort=-committerdate",
        "git branch --contains HEAD; git tag -l 'v*'",
        "git stash list && git stash show -p",
        "git worktree list; git remote -v; git remote get-url origin; git reflog -5",
        "git config --get user.name; git config user.email; git config --global --list",
    ],
)
def test_read_only_passes_commands_that_only_read(command):
    assert shell(command, approvals="read-only").effect == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "touch x",
        "npm test",
        "echo x > y",
        "cat $(touch x)",
        "./ls",
        "find . -delete",
        "find *",
        "sort -ro x y",
        "sort --out=x y",
        "uniq a b",
        "sed -n 1p -i x",
        "sed -n 'w x' y",
        "rg --pre ./x y",
        "git diff --output=x",
        "git -c core.pager=x log",
        "git branch new",
        "git branch -v new",
        "git branch -l -D old",
        "git -C app commit",
        "git -C ap* status",
        "git stash",
        "git stash -m list",
        "git stash show --output=x",
        "git tag -a v1",
        "git reflog expire --all",
        "git remote -v add a b",
        "git config user.name me",
        "git config --unset user.name",
        "git config edit",
        "git",
        "",
    ],
)
def test_read_only_refuses_other_commands_whatever_is_allowed(command):
    verdict = shell(command, approvals="read-only", allow=("shell(*)",))
    assert (verdict.effect, verdict.rule) == ("deny", "read-only")


@pytest.mark.parametrize(
    ("call", "effect"),
    [
        (ToolCall(kind="read", paths=("a",)), "allow"),
        (ToolCall(kind="search"), "allow"),
        (ToolCall(kind="read", paths=(".env",)), "deny"),
        (ToolCall(kind="read", command="touch x"), "deny"),
        (ToolCall(kind="edit", paths=("a",)), "deny"),
        (ToolCall(kind="read", diffs=(Diff("a", None, "x"),)), "deny"),
        (ToolCall(kind="other", paths=("/project",), input={"permissions": {}}), "deny"),
        (ToolCall(kind="execute", mcp="github/get_issue"), "allow"),
        (ToolCall(kind="other", mcp="github/merge"), "ask"),
        (ToolCall(kind="other", mcp="cockpit_router/get_tool_schema"), "allow"),
        (ToolCall(kind="other", mcp="cockpit_router/invoke_tool"), "ask"),
        (ToolCall(kind="fetch", url="https://example.com"), "ask"),
    ],
)
def test_read_only_judges_each_kind_of_call(call, effect):
    policy = Policy("read-only", ("edit(**)", "mcp(github/get_*)"), ("read(.env)",))
    assert judge(call, "/project", policy).effect == effect


def test_a_title_is_never_taken_for_a_command():
    call = ToolCall(kind="execute", title="ls")
    assert judge(call, "/project", Policy(allow=("shell(*)",))).effect == "ask"


def test_a_verdict_names_the_rules_used_or_the_piece_left_over():
    assert shell("npm test && ls", allow=ALLOW).rule == "shell(npm test), shell(ls *)"
    assert shell("npm test && touch x", allow=ALLOW).why == "No allow rule covers `touch x`."
    assert "a redirect to a file" in shell("ls > x", allow=ALLOW).why
