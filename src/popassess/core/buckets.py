"""Where a key belongs in a loop's hash table."""

from popassess.core import jit


@jit.helper
def bucket_of(key: int, buckets: int) -> int:
    """Keys that count up stay close in memory. A plain remainder would put all of some stride in one."""
    spread = (((key >> 10) ^ (key >> 41)) & 0x7FFFFFFF) * 2_654_435_761  # fits in 63 bits
    return ((spread ^ (spread >> 29)) + (key & 1023)) % buckets
