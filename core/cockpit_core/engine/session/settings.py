"""A session's config, who approves in it, and its model, effort, mode and other options."""

from collections.abc import Iterable

from msgspec.structs import replace

from cockpit_core.agents.trust.standing import Standing
from cockpit_core.config.settings import UNATTENDED, Subagent
from cockpit_core.engine.session.details import Details
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sandbox import Confinement, Unhidden
from cockpit_core.model.sessions import ConfigOption, Setting
from cockpit_core.views import sandbox

# Our names for the options that each vendor calls something else, in the order to apply them:
# a change of model resets the effort.
_CATEGORIES = {"model": "model", "reasoning_effort": "thought_level", "mode": "mode"}

# Who answers when the agent asks, where that is not a person.
_ANSWERS = {"read-only": "writes are refused; ", "auto": "approved by rule; "}


class Settings:
    __slots__ = ("_details", "_record", "_subagent", "problem", "standing")

    def __init__(self, record: SessionRecord, details: Details) -> None:
        self.problem = ""  # why `subagent` is not what the config says now
        self.standing = Standing()  # of its project, when its agent last started
        self._subagent: Subagent | None = None
        self._record = record
        self._details = details

    @property
    def subagent(self) -> Subagent:
        """The last good config of a session that is open, or has been under this engine."""
        assert self._subagent is not None
        return self._subagent

    @property
    def configured(self) -> Subagent | None:
        return self._subagent

    @property
    def operator_approves(self) -> bool:
        approver = self._subagent.approver if self._subagent else self._record.approver
        return approver == "operator" or self._record.approvals_taken

    @property
    def unattended(self) -> bool:
        return self.subagent.approvals == "auto" and not self._record.approvals_taken

    def configure(self, subagent: Subagent, problem: str = "") -> None:
        if self._record.reviewing:  # it judges the very files that will land, and nobody watches
            subagent = replace(
                subagent,
                approvals="read-only",
                stall_timeout=subagent.stall_timeout or UNATTENDED["stall_timeout"],
                turn_timeout=subagent.turn_timeout or UNATTENDED["turn_timeout"],
            )
        self._subagent, self.problem = self.standing.restrict(subagent), problem

    def forget_options(self) -> None:
        """They were another vendor's."""
        record = self._record
        record.settings, record.config, record.operator_set = {}, None, []
        self._details.update(options=())

    def inherit(self, source: SessionRecord) -> None:
        """For a fork."""
        record = self._record
        record.settings, record.config = (
            dict(source.settings),
            source.config and dict(source.config),
        )
        record.operator_set, record.approvals_taken = [*source.operator_set], source.approvals_taken

    def set_standing(self, standing: Standing) -> None:
        """It takes effect at the next `configure`."""
        self.standing = standing

    def confine(self, confinement: Confinement | None) -> None:
        self._record.sandbox = confinement
        self._details.update(sandbox=confinement)

    def set_unhidden(self, files: tuple[Unhidden, ...]) -> None:
        self._record.unhidden = files

    def take_approvals(self, taken: bool) -> None:
        self._record.approvals_taken = taken

    def session_closed(self) -> None:
        self._record.approver = self._subagent.approver if self._subagent else ""

    def wanted(self, subagent: Subagent) -> dict[str, Setting]:
        """What a launch should start with: the session's last settings, else the configured."""
        record = self._record
        configured = {name: value for name in _CATEGORIES if (value := getattr(subagent, name))}
        wanted = configured | record.settings if record.config is None else dict(record.config)
        for name in configured.keys() & set(subagent.pin):  # the pin may be newer than the session
            option = self._find(name)
            if option and option not in map(self._find, record.operator_set):
                wanted[option.id] = configured[name]
                wanted.update({name: configured[name]} if name in wanted else {})
        return wanted

    def in_order(self, names: Iterable[str]) -> list[str]:
        def rank(name: str) -> int:
            option = self._find(name)
            category = option.category if option else _CATEGORIES.get(name)
            return [*_CATEGORIES.values(), category].index(category)

        return sorted(names, key=rank)

    def checked(self, name: str, value: Setting) -> tuple[ConfigOption, Setting]:
        """The option of that name, and the value as the agent takes it."""
        if (option := self._find(name)) is None:
            known = ", ".join(option.id for option in self._details.current.options) or "none"
            message = f"The agent has no setting {name[:100]!r}. Its settings: {known}."
            raise CockpitError(Code.INVALID_OPTION, message)
        if option.type == "boolean":
            # An adapter's switch was once a choice of "on" and "off", as stored sessions have it.
            return option, value in (True, "true", "on")
        choices = [choice.value for choice in option.options]
        if value not in choices and value != option.current_value:
            listed = ", ".join(choices)
            message = f"{option.id} cannot be {str(value)[:100]!r}. Use one of: {listed}."
            raise CockpitError(Code.INVALID_OPTION, message)
        return option, value

    def refused(self, name: str, error: CockpitError) -> None:
        """A starting agent would not take a setting. Raises, unless it can do without."""
        record, option = self._record, self._find(name)
        said = f"{name} was not set. {error.message}"
        if name == "mode" and self.subagent.must_ask and not self.subagent.mode:
            said += ' In another mode it may act unasked: update it, or set approvals = "agent".'
        if not record.id:
            raise CockpitError(error.code, said)
        # It is being revived, and its agent may have been updated since.
        pinned = pinned_names(self.subagent, record.approvals_taken)
        matters = {"model", *pinned}
        if name not in matters and not (option and option in map(self._find, matters)):
            self._details.warn(said)
            return
        kept = record.config or self.wanted(self.subagent)
        record.config = {key: value for key, value in kept.items() if key != name}
        again = "The session has forgotten that value: change it, or prompt again without it."
        raise CockpitError(error.code, f"{said} {again}" if name not in self.subagent.pin else said)

    def offer(self, options: tuple[ConfigOption, ...], *, starting: bool) -> None:
        """The agent has said what its options are now."""
        before = self._values()
        self._details.update(options=options)
        if not starting and self._values() != before:
            self.remember()

    def remember(self) -> None:
        """Keep the options' present values for the next launch."""
        self._record.config = self._values()

    def chosen(self, option_id: str, *, by_operator: bool) -> None:
        self.remember()
        option = self._find(option_id)
        others = [each for each in self._record.operator_set if self._find(each) != option]
        self._record.operator_set = [*others, option_id] if by_operator else others

    def describe(self, enforced: str) -> None:
        """Bring the guard line and the pins up to date. `enforced` is the agent's own part."""
        subagent, taken = self.subagent, self._record.approvals_taken
        answered = "" if subagent.approvals == "auto" and taken else subagent.approvals
        confined = sandbox.guard_words(self._record.sandbox, subagent.approvals)
        asked = _ANSWERS.get(answered or "", "") + enforced
        if answered == "read-only" and not enforced.startswith("asks for"):
            asked = f"the writes that it asks about are refused; {enforced}"
        self._record.guard = f"{confined}; {asked}" if confined else asked
        names = pinned_names(subagent, taken)
        pinned = {found.id for name in names if (found := self._find(name))}
        if "mode" in names:
            options = self._details.current.options
            pinned |= {each.id for each in options if each.category in ("mode", "permissions")}
        if subagent.adapter == "acp" and (subagent.must_ask or taken):
            # Any other option of an agent that we do not know might turn its asking off.
            free = (self._find("model"), self._find("reasoning_effort"))
            pinned |= {each.id for each in self._details.current.options if each not in free}
        self._details.update(pinned=tuple(sorted(pinned)))

    def _values(self) -> dict[str, Setting]:
        return {option.id: option.current_value for option in self._details.current.options}

    def _find(self, name: str) -> ConfigOption | None:
        options, category = self._details.current.options, _CATEGORIES.get(name)
        matches = [option for option in options if option.id == name]
        matches += [option for option in options if category and option.category == category]
        if name == "reasoning_effort":  # for an agent that gives no categories
            matches += [option for option in options if option.id in ("effort", "thought_level")]
        return matches[0] if matches else None


def pinned_names(subagent: Subagent, approvals_taken: bool = False) -> set[str]:
    return {*subagent.pin, *(("mode",) if subagent.must_ask or approvals_taken else ())}


def pin_error(name: str, subagent: str) -> CockpitError:
    return CockpitError(
        Code.SETTING_PINNED,
        f"{name} is pinned for subagent {subagent!r}. Leave it as it is, or ask the operator to "
        "change it in `cockpit`.",
    )
