"""A repository, a coder and the command line, with an engine for each test."""

import json

import pytest

from tests.support.lab import script, until


def write(path, text="x\n"):
    return {"write": path, "text": text, "ask": False}


class Shop:
    def __init__(self, lab):
        self.lab = lab
        lab.repository()
        self.coder = self.agent("coder")

    def agent(self, name, *on, **config):
        """Each of `on` is a pattern, and then the steps for a prompt that holds it."""
        variant = {"marker": False, "on": [[pattern, list(steps)] for pattern, *steps in on]}
        return self.lab.scripted(name, variant=variant, **config)

    def project(self, settings, top=""):
        self.lab.configure(f"{top}\n[projects.{json.dumps(str(self.lab.project))}]\n{settings}\n")

    def run(self, *arguments, code=0, **options):
        done = self.lab.run(*arguments, **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr + self.lab.engine_log()
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def task(self, *steps, flags=(), code=0, subagent="coder"):
        """The result of a session in a worktree."""
        return self.json("run", subagent, "-w", *flags, script(*steps), code=code)

    def rows(self):
        return sorted(self.json("ls"), key=lambda row: row["key"])

    def row(self, session):
        return next(row for row in self.rows() if row["id"] == session)

    def settled(self):
        def at_rest():
            rows = self.rows()
            return not any(
                row["busy"] or (row["task"] and row["state"] != "CLOSED") for row in rows
            )

        until(at_rest, timeout=120)
        return self.rows()


@pytest.fixture
def shop(lab):
    return Shop(lab)
