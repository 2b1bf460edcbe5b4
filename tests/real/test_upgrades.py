"""What must be looked at again when a pinned agent changes."""

import json

from tests.real.real_lab import TOOLS

# Each reaches us through codex-acp as a permission request or a form, and has a test.
HANDLED = {
    "item/commandExecution/requestApproval",
    "item/fileChange/requestApproval",
    "item/permissions/requestApproval",
    "item/tool/requestUserInput",
    "mcpServer/elicitation/request",
}
# Codex sends these only to a client that uses the feature, which codex-acp does not.
NEVER_SENT = {
    "account/chatgptAuthTokens/refresh",  # a client that holds the login tokens itself
    "applyPatchApproval",  # the first version of the protocol
    "attestation/generate",  # a client that offers attestation
    "execCommandApproval",  # the first version of the protocol
    "item/tool/call",  # a client that adds tools of its own
}


def test_codex_has_no_kind_of_request_that_would_go_unanswered(real):
    done = real.execute("codex", "app-server", "generate-json-schema", "--out", real.project)
    assert done.returncode == 0, done.stderr
    kinds = json.loads((real.project / "ServerRequest.json").read_text())["oneOf"]
    assert {kind["properties"]["method"]["enum"][0] for kind in kinds} == HANDLED | NEVER_SENT
    adapter = (TOOLS / "codex-acp").read_text()
    assert [method for method in HANDLED if f'RequestType("{method}")' not in adapter] == []
