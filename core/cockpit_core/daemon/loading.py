"""Import the slow parts of the engine. Each function blocks, so a thread calls it."""

import importlib
import pkgutil


def load_mcp() -> None:
    _defer_models()
    importlib.import_module("cockpit_core.daemon.wiring")


def load_agents() -> None:
    _defer_models()
    importlib.import_module("cockpit_core.agents.launch")


def _defer_models() -> None:
    import pydantic

    # The MCP and ACP libraries define about 900 models, and we use a few dozen. Building
    # each on first use saves a third of the start and 18 MiB. Before pydantic 2.14, a model that
    # had only been validated inside another could not always be serialised.
    pydantic.BaseModel.model_config["defer_build"] = True


def load_the_rest() -> None:
    """All at once, so that an upgrade on disk cannot mix into a running engine."""
    for package in ("agents", "config", "policy", "workspace", "router"):
        root = importlib.import_module(f"cockpit_core.{package}")
        for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
            importlib.import_module(module.name)
