"""Finds options among the words for `sbatch` or `srun`, in every spelling that they accept.

Both use getopt_long: a long option may be cut to any prefix, and short ones may be joined, as in `-vN2`.
"""

from collections.abc import Collection, Iterator, Sequence

_SHORT = {
    "a": "--array",
    "B": "--extra-node-info",
    "c": "--cpus-per-task",
    "D": "--chdir",
    "e": "--error",
    "h": "--help",
    "J": "--job-name",
    "M": "--clusters",
    "N": "--nodes",
    "n": "--ntasks",
    "o": "--output",
    "t": "--time",
    "V": "--version",
    "W": "--wait",
}
_SHORT_WITHOUT_VALUE = "EhHlOQsuvVXZ"  # after any other letter, the rest of the word is its value
# A prefix of one of these names that option, or is ambiguous and refused by Slurm.
_OTHERS = ("--account", "--comment", "--threads")


def find_options(words: Sequence[str], names: Collection[str]) -> Iterator[tuple[str, str]]:
    """The long name and the value of each option in `words` that is one of `names`."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("--"):
            typed, equals, value = word.partition("=")
            matches = [name for name in names if name.startswith(typed)]
            if matches and not any(other.startswith(typed) for other in _OTHERS):
                yield (typed if typed in names else matches[0]), (value if equals else following)
        elif word.startswith("-"):
            for position, letter in enumerate(word[1:], start=2):
                if _SHORT.get(letter) in names:
                    yield _SHORT[letter], word[position:] or following
                if letter not in _SHORT_WITHOUT_VALUE:
                    break
