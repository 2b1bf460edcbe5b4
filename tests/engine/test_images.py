"""Images in prompts: from a command to the agent, through queues and restarts, and their limits."""

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.composing import GetImage, ReadImage
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.images import Image
from cockpit_core.model.limits import IMAGE_BYTES
from cockpit_core.model.sessions import Role
from tests.support.images import SEEING, png
from tests.support.lab import script, until

ONE, TWO = Image("one.png", png(seed=1)), Image("two.png", png(seed=2))


@pytest.fixture
def agent(lab):
    (made := lab.scripted("coder")).vary(capabilities=[*SEEING, "steer"])
    return made


def test_the_command_line_sends_images_and_shows_them_and_deletion_removes_them(lab, agent):
    (lab.project / "one.png").write_bytes(ONE.data)
    (lab.project / "photo.png").write_bytes(photo := b"\xff\xd8\xff" + bytes(30_000))
    assert lab.run("run", "coder", "--title", "t", "-i", "one.png", "say hi").returncode == 0
    assert lab.run("prompt", "t", "-i", "photo.png", "-i", "one.png", "say ho").returncode == 0
    first = ("image/png", ONE.data)
    assert agent.images() == [[first], [("image/jpeg", photo), first]]
    assert "[image] photo.png, 30 kB" in lab.run("export", "t").stdout
    assert "Cannot read no.png" in lab.run("prompt", "t", "-i", "no.png", "say hi").stderr
    assert lab.client(Role.OBSERVER).call(GetImage("t", ONE.stored().digest)).data == ONE.data
    with pytest.raises(CockpitError, match="no such image"):
        lab.client().call(GetImage("t", "../../config.toml"))
    lab.client().call(c.Delete("t"))
    until(lambda: not list((lab.home / "images").iterdir()))


def test_a_prompt_with_images_waits_for_the_turn_and_outlives_the_engine(lab, agent):
    client = lab.client()
    client.call(c.Open("coder", ".", title="t", text="gate", wait=False))
    agent.reached()
    largest = tuple(Image("big.png", png(seed=n).ljust(IMAGE_BYTES)) for n in range(4))
    assert client.call(c.Prompt("t", "say big", wait=False, images=largest)).queued
    lab.kill_engine()
    agent.release()
    assert lab.client().call(c.Prompt("t", "say two", images=(TWO,))).outcome == "done"
    sent = [[data for _, data in each] for each in agent.images()]
    assert sent == [[], [each.data for each in largest], [TWO.data]]


def test_a_waiting_task_keeps_its_images_through_a_stop(lab, agent):
    lab.repository()
    queue = c.Queue(c.Open("coder", ".", images=(ONE,), text="x"), ("gate", "say b"), parallel=1)
    _, second = lab.client().call(queue)
    agent.reached()
    lab.stop_engine()
    agent.release()
    until(lambda: lab.client().call(c.GetStatus(second.id)).summary.last_turn)
    assert agent.images()[agent.prompts().index("say b")] == [("image/png", ONE.data)]


def test_a_fork_has_its_own_copy(lab, agent):
    lab.repository()
    client = lab.client()
    client.call(c.Open("coder", ".", title="t", text="say hi", images=(ONE,)))
    assert lab.run("fork", "t", "--title", "twin").returncode == 0
    client.call(c.Delete("t"))
    assert client.call(GetImage("twin", ONE.stored().digest)).data == ONE.data


def test_an_agent_that_takes_none_is_sent_nothing_unless_the_path_will_do(lab):
    blind, client = lab.scripted("blind"), lab.client()
    with pytest.raises(CockpitError, match=r"not sent.*blind takes no images"):
        client.call(c.Open("blind", ".", title="t", text="say hi", images=(ONE,)))
    with pytest.raises(CockpitError, match="blind takes no images"):
        client.call(c.Prompt("t", "say hi", images=(ONE,)))
    assert not blind.prompts()
    client.call(c.Prompt("t", "say /a.png", images=(Image("a.png", ONE.data, optional=True),)))
    assert blind.images() == [[]]
    assert "only their paths" in lab.run("export", "t").stdout


def test_what_is_too_large_or_no_image_is_refused_before_a_session_is_made(lab, agent):
    client = lab.client()
    for images, words in (
        ([Image("a.png", ONE.data.ljust(IMAGE_BYTES + 1))], "a.png is over 5 MiB"),
        ([ONE] * 11, "up to 10 images"),
        ([Image("a.png", ONE.data.ljust(IMAGE_BYTES))] * 5, "20 MiB"),
        ([Image("a.svg", b"<svg onload='x'/>")], "not a PNG"),
    ):
        with pytest.raises(CockpitError, match=words):
            client.call(c.Open("coder", ".", text=script(), images=tuple(images)))
    assert not client.call(c.Sessions())


def test_only_the_operator_reads_an_image_and_only_inside_the_directory(lab, agent):
    operator = lab.client(Role.OPERATOR)
    operator.call(c.Open("coder", ".", title="t"))
    (lab.project / "art").mkdir()
    (lab.project / "art/one.png").write_bytes(ONE.data)
    (lab.project / "same.png").symlink_to("art/one.png")
    (lab.root / "private.png").write_bytes(TWO.data)
    (lab.project / "planted.png").symlink_to(lab.root / "private.png")
    assert operator.call(ReadImage("t", "same.png")).data == ONE.data
    for path in ("planted.png", "../private.png"):
        with pytest.raises(CockpitError, match="outside"):
            operator.call(ReadImage("t", path))
    with pytest.raises(CockpitError, match="Only the operator"):
        lab.client().call(ReadImage("t", "same.png"))
