"""The Markdown that the scripted agent floods with, the same on every run."""

import itertools

SECTION = """\
## Step {n}: rate limiting

The handler in `api/limits.py` keeps **one bucket per client** and refills it lazily, so an
idle client costs nothing. See [the notes](docs/limits.md) for the *burst* rule.

- Reject with `429` once the bucket is empty
- Send `Retry-After` in whole seconds
- Keep the clock injectable for the tests

```python
def take(bucket: Bucket, now: float) -> bool:
    bucket.refill(now)
    if bucket.tokens < {n}:
        return False
    bucket.tokens -= 1
    return True
```

| Case | Before | After |
|---|---|---|
| burst | 200 | 429 |
| steady | 200 | 200 |

"""
CHUNK_SIZE = 16


def markdown_chunks():
    for n in itertools.count(1):
        section = SECTION.format(n=n)
        for start in range(0, len(section), CHUNK_SIZE):
            yield section[start : start + CHUNK_SIZE]
