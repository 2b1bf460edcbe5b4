"""Make the agent that a brief asks for."""

from cockpit_core.agents.acp_agent import AcpAgent
from cockpit_core.agents.catalog import vendor_of
from cockpit_core.agents.port import Agent, Brief, Listener


def create(brief: Brief, listener: Listener) -> Agent:
    return AcpAgent(vendor_of(brief.subagent, brief.client_env)(brief, listener))
