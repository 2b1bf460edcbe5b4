"""Pair and revoke devices, and let a connection that holds a device's key act in its name."""

import asyncio
import itertools
import secrets
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from cockpit_core.config.devices import Pairing, digest, read_pairings, write_pairings
from cockpit_core.engine import clock
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands, devices
from cockpit_core.model.devices import Device
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line

# Beside reading. A device keeps no rule, deletes nothing and pairs no other device.
_ACTS = (
    commands.Approve,
    commands.Reject,
    commands.Answer,
    commands.Prompt,
    commands.Cancel,
    commands.Open,
    commands.PlanLanding,
    commands.RunCheck,
    commands.Merge,
    commands.MarkSeen,
)
_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # none is easily taken for another
_MOST_WRONG_CODES = 5
_AGAIN = "Run `cockpit web pair` for a new one."


@dataclass
class _Offer:
    by: Peer
    code: str
    expires_at: int
    outcome: asyncio.Future[Device | str]  # the new device, or why there is none
    wrong: int = 0

    def end(self, outcome: Device | str) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Devices:
    def __init__(self, parts: Parts) -> None:
        self.handlers = {
            devices.OfferPairing: self._make_offer,
            devices.AwaitPairing: self._await,
            devices.Pair: self._pair,
            devices.ActAsDevice: self._act_as,
            devices.ListDevices: self._list,
            devices.RevokeDevice: self._revoke,
        }
        self._parts = parts
        self._changing = asyncio.Lock()
        self._offer: _Offer | None = None
        self._acting: WeakKeyDictionary[Peer, str] = WeakKeyDictionary()
        # What someone adds to the file behind a running engine's back is not a device.
        self._genuine: set[str] = set()
        with suppress(CockpitError):
            self._genuine = {each.acting for each in read_pairings(parts.home)}

    async def _make_offer(self, peer: Peer, _: devices.OfferPairing) -> str:
        if peer.role is not Role.OPERATOR:
            why = f", and {peer.note}" if peer.note else ""
            message = f"Only the operator can pair a device{why}. Run this in your own terminal."
            raise CockpitError(Code.FORBIDDEN, message)
        self._read()  # a damaged file is better told here than on the phone
        if self._offer:
            self._offer.end("Another `cockpit web pair` has replaced this code.")
        code = "-".join("".join(secrets.choice(_CODE_LETTERS) for _ in range(4)) for _ in range(4))
        expires_at = clock.now() + devices.CODE_SECONDS * 1000
        self._offer = _Offer(peer, _bare(code), expires_at, asyncio.Future())
        return code

    async def _await(self, peer: Peer, _: devices.AwaitPairing) -> Device:
        if (offer := self._offer) is None or offer.by is not peer:
            raise CockpitError(Code.INVALID_STATE, f"No code is on offer. {_AGAIN}")
        try:
            await asyncio.wait([offer.outcome], timeout=(offer.expires_at - clock.now()) / 1000)
        finally:
            offer.end(f"No device used the code in time. {_AGAIN}")
        if isinstance(outcome := offer.outcome.result(), str):
            raise CockpitError(Code.INVALID_STATE, outcome)
        return outcome

    async def _pair(self, peer: Peer, command: devices.Pair) -> devices.Paired:
        peer.must_be_own_page()
        async with self._changing:
            offer, known = self._offer_of(command.code), self._read()
            device = Device(secrets.token_hex(4), _free_name(command.name, known), clock.now())
            reading, acting = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
            await self._write([*known, Pairing(device, digest(reading), digest(acting))])
            self._genuine.add(digest(acting))
            offer.end(device)
        return devices.Paired(device, reading, acting)

    def _offer_of(self, code: str) -> _Offer:
        offer = self._offer
        if offer and not (offer.outcome.done() or offer.by.gone) and clock.now() < offer.expires_at:
            if secrets.compare_digest(digest(_bare(code)), digest(offer.code)):
                return offer
            offer.wrong += 1
            if offer.wrong >= _MOST_WRONG_CODES:
                offer.end(f"Someone tried {offer.wrong} wrong codes, so this one is void. {_AGAIN}")
        raise CockpitError(Code.FORBIDDEN, f"That code is wrong, used or too old. {_AGAIN}")

    async def _act_as(self, peer: Peer, command: devices.ActAsDevice) -> Device:
        peer.must_be_own_page()
        async with self._changing:
            known, key = self._read(), digest(command.acting_key)
            if (own := next((each for each in known if each.acting == key), None)) is None:
                raise CockpitError(Code.FORBIDDEN, devices.NOT_PAIRED)
            used = replace(own, device=replace(own.device, acted_at=clock.now()))
            with suppress(CockpitError):  # a full disk must not keep a person from cancelling
                await self._write([used if each is own else each for each in known])
            peer.role, peer.acts = Role.OPERATOR, _ACTS
            peer.name = f"{own.device.name} (device)"
            latest = self._parts.environments.latest
            if latest and latest.role is Role.OPERATOR:
                peer.env = latest.env
            self._acting[peer] = own.device.id
        return used.device

    async def _list(self, _peer: Peer, _: devices.ListDevices) -> list[Device]:
        return [each.device for each in self._read()]

    async def _revoke(self, _peer: Peer, command: devices.RevokeDevice) -> Device:
        """A script may revoke too, since that only takes authority away."""
        async with self._changing:
            known, wanted = self._read(), command.device.casefold()
            named = [each for each in known if each.device.id == wanted]
            named += [each for each in known if each.device.name.casefold() == wanted]
            if not named:
                problem = f"There is no device {command.device[:100]!r}."
                raise CockpitError(Code.INVALID_OPTION, f"{problem} See `cockpit web devices`.")
            gone = named[0]
            self._genuine.discard(gone.acting)
            for peer, device_id in self._acting.items():
                if device_id == gone.device.id:
                    peer.acts = ()
            await self._write([each for each in known if each is not gone])
        return gone.device

    def _read(self) -> list[Pairing]:
        return [each for each in read_pairings(self._parts.home) if each.acting in self._genuine]

    async def _write(self, pairings: list[Pairing]) -> None:
        parts = self._parts
        await parts.tasks.finish(asyncio.to_thread(write_pairings, parts.home, pairings))


def _bare(code: str) -> str:
    """A code may be typed in either case, with or without its dashes."""
    return "".join(filter(str.isalnum, code)).upper()


def _free_name(wanted: str, known: list[Pairing]) -> str:
    """The audit tells devices apart by name."""
    name = one_line(wanted, devices.LONGEST_NAME) or "Device"
    taken = {each.device.name.casefold() for each in known}
    names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    return next(each for each in names if each.casefold() not in taken)
