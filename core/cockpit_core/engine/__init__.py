"""The session state machine, the transcript fold, requests and waiting."""
