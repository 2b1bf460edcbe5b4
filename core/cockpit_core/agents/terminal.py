"""Make the command that continues a session in its vendor's own program, as confined as it was."""

import asyncio

from cockpit_core.agents.catalog import vendor_of
from cockpit_core.agents.confining import Confined, confine
from cockpit_core.agents.installation import locate
from cockpit_core.agents.port import Brief, Listener
from cockpit_core.agents.trust.catalog import harmless_folders, survey
from cockpit_core.agents.vendor import Installation, Vendor
from cockpit_core.model.errors import CockpitError, Code


async def in_terminal(brief: Brief, listener: Listener) -> Confined:
    """Its `logins` are all the copies that the program may refresh."""
    vendor = vendor_of(brief.subagent, brief.client_env)(brief, listener)
    found = await locate(type(vendor), brief)
    try:
        return await asyncio.to_thread(_confined, vendor, found)
    except OSError as error:
        message = f"Cannot prepare the files of {brief.subagent.name}: {error}."
        raise CockpitError(Code.INTERNAL_ERROR, message) from error


def _confined(vendor: Vendor, found: Installation) -> Confined:
    brief = vendor.brief
    vendor.folders = harmless_folders(vendor.name, brief)
    command = survey(vendor.name, brief).terminal(vendor.terminal(found, brief.native_id))
    confined = confine(brief, vendor.state(command.env), command, (found.program,))
    isolated = (vendor.home.login,) if vendor.home else ()
    return Confined(confined.command, logins=(*confined.logins, *isolated))
