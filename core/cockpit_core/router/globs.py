"""The patterns of `allowedTools` and `disabledTools`: `*`, `?`, `[abc]` and `{a,b}`."""

import fnmatch
import re
from functools import lru_cache

_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST_ALTERNATIVES = 1000


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(compiled(pattern).match(name) for pattern in patterns)


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> re.Pattern[str]:
    """Raises ValueError for a malformed pattern, which `fnmatch` would take as plain text."""
    unfinished, globs = [pattern], []
    while unfinished:
        glob = unfinished.pop()
        if braces := _INNERMOST_BRACES.search(glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            unfinished += [before + choice.strip() + after for choice in braces[1].split(",")]
        elif re.search(r"[{}]|\[[^\]]*$", glob):
            raise ValueError(f"the pattern {pattern!r} has an unmatched bracket")
        else:
            globs.append(fnmatch.translate(glob.replace("[^", "[!")))
        if len(unfinished) + len(globs) > _MOST_ALTERNATIVES:
            raise ValueError(f"the pattern {pattern!r} has too many alternatives")
    return re.compile("|".join(globs))
