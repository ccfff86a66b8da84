"""From a loss by call path to the code that is named for it."""
