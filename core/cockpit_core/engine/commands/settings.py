"""Change a session's options, its title, its hold, and who approves in it."""

from collections.abc import Callable
from typing import Any

from cockpit_core.config import values
from cockpit_core.engine.commands import terms
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.settings import pin_error
from cockpit_core.engine.tasks import ended
from cockpit_core.model import commands
from cockpit_core.model.composing import NextMode
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import ConfigOption, Role
from cockpit_core.model.tasks import Terms
from cockpit_core.views.settings import stepped_option

_BUDGETS: dict[str, Callable[[object], Any]] = {
    "max_cost": values.money,
    "max_tokens": values.tokens,
}


async def set_config(
    parts: Parts, peer: Peer, command: commands.SetConfig
) -> tuple[ConfigOption, ...]:
    session = parts.registry.find_to_act(peer, command.session)
    if read := _BUDGETS.get(command.config_id):
        try:
            given = int(command.value) if command.value.isdecimal() else command.value
            budget = Terms(**{command.config_id: read(given)})
        except ValueError as error:
            raise CockpitError(Code.INVALID_OPTION, f"{command.config_id}: {error}") from None
        await terms.set_terms(parts, peer, commands.SetTerms(command.session, budget))
        return session.detail.options
    agent = await parts.runners.ready(peer, session)
    parts.subagents.refresh(session)
    with parts.runners.change(session):
        session.settings.describe(agent.guard())
    option, value = session.settings.checked(command.config_id, command.value)
    if option.id in session.detail.pinned and peer.role is not Role.OPERATOR:
        if value != option.current_value:
            raise pin_error(option.id, session.record.subagent)
        return session.detail.options
    await agent.set_option(option.id, value)
    with parts.runners.change(session):
        session.settings.chosen(option.id, by_operator=peer.role is Role.OPERATOR)
    parts.callers.tell(peer, session, "set_config", f"{option.id}={value}")
    await parts.journal.try_commit()
    return session.detail.options


async def next_mode(parts: Parts, peer: Peer, command: NextMode) -> str:
    peer.must_be_operator("step through modes")
    session = parts.registry.find_to_act(peer, command.session)
    agent = await parts.runners.ready(peer, session)
    parts.subagents.refresh(session)
    subagent = parts.rules.in_force(session)
    if (option := stepped_option(session.detail)) is None:
        raise CockpitError(Code.INVALID_OPTION, "This agent has no modes.")
    is_mode = option.category == "mode"  # which is pinned for callers under any policy
    if "mode" in subagent.pin or (option.id in session.detail.pinned and not is_mode):
        raise CockpitError(Code.SETTING_PINNED, f"The mode is pinned for {subagent.name}.")
    values = [choice.value for choice in option.options]
    here = values.index(str(option.current_value)) if option.current_value in values else -1
    for choice in (*option.options[here + 1 :], *option.options[: max(here, 0)]):
        if not is_mode or agent.is_safe_step(subagent, choice.value):
            await set_config(
                parts, peer, commands.SetConfig(command.session, option.id, choice.value)
            )
            return choice.name
    raise CockpitError(Code.SETTING_PINNED, "Every other mode would get past its guard.")


async def rename(parts: Parts, peer: Peer, command: commands.Rename) -> None:
    with parts.runners.change(parts.registry.find_to_act(peer, command.session)) as session:
        session.rename(command.title)
    await parts.journal.try_commit()


async def hold(parts: Parts, peer: Peer, command: commands.Hold) -> None:
    session = parts.registry.find_to_act(peer, command.session)
    if not session.is_open:
        message = f"Session {session.id} is closed, so there is nothing to hold. Revive it."
        raise CockpitError(Code.INVALID_STATE, message)
    with parts.runners.change(session):
        if command.held and not session.ownership.owner:
            session.ownership.give(peer.as_owner, peer.token)
        session.ownership.hold(command.held)
    parts.callers.tell(peer, session, "hold" if command.held else "release")


async def take_approvals(parts: Parts, peer: Peer, command: commands.TakeApprovals) -> None:
    peer.must_be_operator("change who approves")
    runner = parts.runners.of(parts.registry.find_to_act(peer, command.session))
    with runner.change() as session:
        session.settings.take_approvals(command.taken)
        if launch := runner.launch:
            session.settings.describe(launch.agent.guard())
        if command.taken:
            grants = session.requests.grants.items()
            session.requests.revoke(*(grant for grant, by in grants if by is not Role.OPERATOR))
            if session.turn and launch and not launch.brief.subagent.must_ask:
                title = "This agent was not launched to ask. It will from its next turn."
                session.notice("warning", title)
    for pending in session.requests.shown.values():
        parts.rulings.describe(session, pending)
    runner.restart_if_outdated()
    await ended(runner.starting)
    parts.callers.tell(peer, session, "take_approvals" if command.taken else "return_approvals")
    await parts.journal.try_commit()


HANDLERS = {
    commands.SetConfig: set_config,
    NextMode: next_mode,
    commands.Rename: rename,
    commands.Hold: hold,
    commands.TakeApprovals: take_approvals,
}
