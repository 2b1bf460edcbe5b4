"""The process that outlives the engine: it holds the agents, their output and the engine's notes.

It uses the standard library alone, and keeps everything in memory, so no secret reaches a disk.
"""
