"""A cancel ends the commands of its turn, and no other process of the agent."""

import asyncio
import uuid

from cockpit_core.agents.child import Child, Command
from cockpit_core.agents.turn_commands import TurnCommands
from cockpit_core.client.home import AGENT_VARIABLE
from tests.agents.recorder import Recorder
from tests.agents.running import in_loop
from tests.support.lab import alive


@in_loop
async def test_a_cancel_spares_servers_and_what_earlier_commands_start(lab):
    env = lab.env | {AGENT_VARIABLE: uuid.uuid4().hex}
    agent = Child(Command(("/bin/sh",), str(lab.project), env))
    commands, until = TurnCommands("IS_COMMAND", None), Recorder().until

    def lasting(name):
        return f"echo $$ > {name}.new; mv {name}.new {name}; exec sleep 600"

    async def pid_of(name):
        await until((lab.project / name).exists)
        return int((lab.project / name).read_text())

    async def start(name, prefix):
        agent.write(f"{prefix} sh -c '{lasting(name)}' &\n".encode())
        return await pid_of(name)

    (lab.project / "worker.sh").write_text(lasting("worker"))
    try:
        watcher = "touch watching; until [ -e go ]; do sleep 0.05; done; sh worker.sh; true"
        agent.write(f"IS_COMMAND=1 sh -c '{watcher}' &\n".encode())
        await until((lab.project / "watching").exists)

        commands.prompted()
        (lab.project / "go").touch()
        spared = [agent.pid, await pid_of("worker"), await start("mcp-server", "")]
        command = await start("command", "IS_COMMAND=1")
        commands.cancel(agent)
        await until(lambda: not alive(command))
        late = await start("late", "IS_COMMAND=1")
        commands.turn_ended(agent)
        await until(lambda: not alive(late))

        commands.prompted()
        spared.append(await start("next", "IS_COMMAND=1"))
        commands.turn_ended(agent)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        assert all(map(alive, spared))
    finally:
        await agent.stop()
