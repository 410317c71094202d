"""The person who oversees an episode: requests, verdicts, stops and messages."""
