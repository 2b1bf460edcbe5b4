"""A session's model, effort, mode and other options: apply, change, pin and remember them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from cockpit_core.agents.port import Agent
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import ConfigOption, Role, Setting, State

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

# Our names for the options that each vendor calls something else, in the order to apply them:
# a change of model resets the effort.
_CATEGORIES = {"model": "model", "reasoning_effort": "thought_level", "mode": "mode"}

# Who answers when the agent asks, where that is not a person.
_ANSWERS = {"read-only": "writes are refused; ", "auto": "approved by rule; "}


class Settings:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def wanted(self, session: Session, subagent: Subagent) -> dict[str, Setting]:
        """What a launch should start with: the session's last settings, else the configured."""
        record, options = session.record, session.detail.options
        configured = {name: value for name in _CATEGORIES if (value := getattr(subagent, name))}
        wanted = configured | record.settings if record.config is None else dict(record.config)
        for name in configured.keys() & set(subagent.pin):  # the pin may be newer than the session
            option = _find(options, name)
            if option and option.id not in record.operator_set:
                wanted[option.id] = configured[name]
                wanted.update({name: configured[name]} if name in wanted else {})
        return wanted

    async def apply(self, session: Session, agent: Agent, wanted: Mapping[str, Setting]) -> None:
        """What the agent refuses becomes a warning; only its exit is an error."""

        def order(name: str) -> int:
            option = _find(session.detail.options, name)
            category = option.category if option else _CATEGORIES.get(name)
            return [*_CATEGORIES.values(), category].index(category)

        for name in sorted(wanted, key=order):
            try:
                option, value = _checked(session.detail.options, name, wanted[name])
                if option.current_value != value:
                    await agent.set_option(option.id, value)
                    self._remember(session)
            except CockpitError as error:
                if error.code is Code.SUBAGENT_EXITED:
                    raise
                session.detail.warnings += (f"{name} was not set. {error.message}",)

    def adopt(self, session: Session, options: tuple[ConfigOption, ...]) -> None:
        before = _values(session.detail.options)
        session.detail.options = options
        if session.state is not State.OPENING and _values(options) != before:
            self._remember(session)
        self.describe(session)

    def describe(self, session: Session) -> None:
        """Bring the guard and the pins up to date."""
        if session.agent and session.subagent:
            approvals = session.subagent.approvals
            answered = "" if approvals == "auto" and session.record.approvals_taken else approvals
            session.record.guard = _ANSWERS.get(answered or "", "") + session.agent.guard()
            names = pinned_names(session.subagent, session.record.approvals_taken)
            options = session.detail.options
            pinned = {found.id for name in names if (found := _find(options, name))}
            pinned |= {o.id for o in options if o.category == "mode" and "mode" in names}
            session.detail.pinned = tuple(sorted(pinned))
        self._engine.changed(session, detail=True)

    async def set_config(self, peer: Peer, command: commands.SetConfig) -> tuple[ConfigOption, ...]:
        session = self._engine.sessions.find_to_act(peer, command.session)
        agent = await self._engine.starting.ready(peer, session)
        self._engine.subagents.refresh(session)
        self.describe(session)
        option, value = _checked(session.detail.options, command.config_id, command.value)
        if option.id in session.detail.pinned and peer.role is not Role.OPERATOR:
            if value != option.current_value:
                raise pin_error(option.id, session.record.subagent)
            return session.detail.options
        await agent.set_option(option.id, value)
        self._remember(session)
        others = [chosen for chosen in session.record.operator_set if chosen != option.id]
        session.record.operator_set = others + [option.id] * (peer.role is Role.OPERATOR)
        self._engine.sessions.tell_caller(peer, session, "set_config", f"{option.id}={value}")
        self._engine.changed(session, detail=True)
        await self._engine.journal.try_commit()
        return session.detail.options

    def _remember(self, session: Session) -> None:
        session.record.config = _values(session.detail.options)


def pinned_names(subagent: Subagent, approvals_taken: bool = False) -> set[str]:
    return {*subagent.pin, *(("mode",) if subagent.must_ask or approvals_taken else ())}


def pin_error(name: str, subagent: str) -> CockpitError:
    return CockpitError(
        Code.SETTING_PINNED,
        f"{name} is pinned for subagent {subagent!r}. Leave it as it is, or ask the operator to "
        "change it in `cockpit`.",
    )


def _values(options: tuple[ConfigOption, ...]) -> dict[str, Setting]:
    return {option.id: option.current_value for option in options}


def _find(options: tuple[ConfigOption, ...], name: str) -> ConfigOption | None:
    category = _CATEGORIES.get(name)
    matches = [option for option in options if option.id == name]
    matches += [option for option in options if category and option.category == category]
    if name == "reasoning_effort":  # for an agent that gives no categories
        matches += [option for option in options if option.id in ("effort", "thought_level")]
    return matches[0] if matches else None


def _checked(
    options: tuple[ConfigOption, ...], name: str, value: Setting
) -> tuple[ConfigOption, Setting]:
    if (option := _find(options, name)) is None:
        known = ", ".join(option.id for option in options) or "none"
        message = f"The agent has no setting {name[:100]!r}. Its settings: {known}."
        raise CockpitError(Code.INVALID_OPTION, message)
    if option.type == "boolean":
        return option, value in (True, "true")
    choices = [choice.value for choice in option.options]
    if value not in choices and value != option.current_value:
        message = f"{option.id} cannot be {str(value)[:100]!r}. Use one of: {', '.join(choices)}."
        raise CockpitError(Code.INVALID_OPTION, message)
    return option, value
