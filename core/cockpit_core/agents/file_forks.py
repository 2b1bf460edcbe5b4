"""Fork a conversation by copying its files, for an agent that has no way of its own over ACP."""

import asyncio
import json
import uuid
from collections.abc import Mapping

from cockpit_core.agents.confining import folders_in_use
from cockpit_core.agents.installation import environment
from cockpit_core.agents.vendor import Vendor
from cockpit_core.model.conversations import Origin
from cockpit_core.model.errors import CockpitError, Code


async def fork_files(vendor: Vendor, origin: Origin, changes: Mapping[str, str]) -> str:
    """The copy's id, or "" if there is nothing to copy. See `StateFolder.fork` for `changes`."""
    brief, copy_id = vendor.brief, str(uuid.uuid4())
    state = vendor.state(environment(brief))
    (folder,), (home,) = state.folders, folders_in_use(brief, state)
    changes = {_field(origin.cwd): _field(brief.cwd), **changes}
    try:
        copied = await asyncio.to_thread(folder.fork, home, origin.native_id, copy_id, changes)
    except OSError as error:
        message = f"Cannot copy the conversation of {vendor.title}: {error}."
        raise CockpitError(Code.INTERNAL_ERROR, message) from error
    return copy_id if copied else ""


def _field(cwd: str) -> str:
    return f'"cwd":{json.dumps(cwd, ensure_ascii=False)}'
