"""Where the web page shows the inbox, a session or a request. No address holds a secret."""

INBOX = "/"


def page_url(web_url: str, web_port: int) -> str:
    """The page as a person reaches it, from `webui.url` and `webui.port`; "" if it is off.

    Add one of the paths below to it.
    """
    return web_url or (f"http://127.0.0.1:{web_port}" if web_port else "")


def session_path(key: int) -> str:
    return f"/sessions/{key}"


def request_path(session_key: int, request_id: str) -> str:
    """Once the request is settled, this address says who decided it."""
    return f"{session_path(session_key)}/requests/{request_id}"
