"""Fixed bounds on what agents and clients may send; docs/reliability.md lists them."""

LINE_BYTES = 64 * 2**20
PROMPT_CHARACTERS = 4 * 2**20
IMAGE_BYTES = 5 * 2**20
PROMPT_IMAGES = 10
PROMPT_IMAGE_BYTES = 20 * 2**20
JSON_DEPTH = 64
TOOL_OUTPUT_CHARACTERS = 2**20
PENDING_REQUESTS = 100  # per session
QUEUED_PROMPTS = 100  # per session
WAITING_TASKS = 1000
ROUNDS = 100
OUTPUT_PAGE_CHARACTERS = 2**20  # what one result carries; `next_offset` leads to the rest
