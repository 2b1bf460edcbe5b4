"""Which of an agent's modes one key may step through."""

import copy
import dataclasses
import re

from cockpit_core.agents.vendor import UNGUARDED, Vendor
from cockpit_core.config.settings import Subagent
from cockpit_core.model.errors import CockpitError

_NO_LIMITS = re.compile(r"bypass|yolo|full.?access|allow.?all|autopilot", re.IGNORECASE)


def is_safe_step(vendor: Vendor, subagent: Subagent, mode: str) -> bool:
    """Whether a launch would keep the mode under this config, and it does not drop the guard."""
    trial = copy.copy(vendor)
    trial.subagent = subagent
    trial.brief = dataclasses.replace(vendor.brief, subagent=subagent, settings={"mode": mode})
    try:
        if trial.settings().get("mode", mode) != mode:
            return False
    except CockpitError:  # it would refuse to start
        return False
    usual = str(vendor.opening_mode.current_value) if vendor.opening_mode else mode
    drops_guard = trial.guard(mode).startswith(UNGUARDED) and trial.guard(mode) != trial.guard(
        usual
    )
    return mode == usual or not (drops_guard or _NO_LIMITS.search(mode))
