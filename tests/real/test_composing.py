"""An image reaches each real agent's model, in its sandbox; and the modes that one key visits."""

import base64
import json

import pytest

from cockpit_core.model.commands import Open, Prompt, SetConfig
from cockpit_core.model.composing import NextMode
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.images import Image
from cockpit_core.model.sessions import Role
from tests.real.conversation import PATIENCE
from tests.real.vendors import script
from tests.support.images import png

SEEING = ("codex", "claude", "opencode", "pi", "gemini", "copilot", "qwen")
MODES = {"claude": ["Plan", "Manual"], "opencode": ["Plan", "Build"]}
MODES |= {name: ["Plan", "Default"] for name in ("codex", "grok", "gemini", "qwen")}
MODES |= {"copilot": ["Plan", "Agent"]}


def give_sight(real):
    """Pi and Qwen Code send an image only to a model whose entry says that it can see."""
    models = json.loads((real.user_home / ".pi/agent/models.json").read_text())
    models["providers"]["lab"]["models"][0]["input"] = ["text", "image"]
    real.save(".pi/agent/models.json", json.dumps(models))
    settings = json.loads((real.user_home / ".qwen/settings.json").read_text())
    settings["modelProviders"]["openai"][0]["generationConfig"] = {"modalities": {"image": True}}
    settings["modelProviders"]["openai"][1]["baseUrl"] += "/"  # so no model there describes one
    real.save(".qwen/settings.json", json.dumps(settings))


@pytest.mark.parametrize("adapter", [*SEEING, "grok"])
def test_an_image_reaches_the_model_or_is_refused(real, adapter):
    give_sight(real)
    vendor = real.subagent("coder", adapter, approvals="ask", sandbox=True)
    operator, image = real.client(Role.OPERATOR), Image("noise.png", png(64))
    session = operator.call(Open("coder", str(real.project)), PATIENCE).turn.session
    prompt = Prompt(session, script("Seen."), images=(image,))
    if adapter in SEEING:
        assert operator.call(prompt, PATIENCE).output == "Seen."
        assert base64.b64encode(image.data).decode() in real.model.turns()[-1]
    if adapter in ("pi", "qwen"):
        operator.call(SetConfig(session, "model", vendor.other_model), PATIENCE)
    if adapter in ("pi", "qwen", "grok"):
        with pytest.raises(CockpitError, match="takes no images"):
            operator.call(prompt, PATIENCE)
    if adapter in MODES:
        assert [operator.call(NextMode(session), PATIENCE) for _ in range(2)] == MODES[adapter]
    else:
        with pytest.raises(CockpitError, match="has no modes"):
            operator.call(NextMode(session), PATIENCE)
