"""Which moments RLDX is shown."""

import numpy as np
import pytest

from robots.robocasa.history import History

OFFSETS = [-6, -4, -2, 0]


def shown(chunks):
    """The steps in each request's video, and the count of renders, over chunks of these lengths."""
    now, renders, requests = 0, [], []

    def look():
        renders.append(now)
        return {"video.camera": np.array(now), "state.place": np.array([now])}

    history = History("lift", OFFSETS, look)
    for length in chunks:
        for done in range(1, length + 1):
            now += 1
            history.advance(length - done, length)
        seen = history.observation()
        assert seen["state.place"].tolist() == [[now]]
        requests.append(seen["video.camera"].tolist())
    return requests, len(renders)


@pytest.mark.parametrize("length", range(1, 17))
def test_chunks_of_one_length_get_exactly_the_steps_asked_for(length):
    requests, renders = shown([length] * 5)
    ends = [length * count for count in range(1, 6)]
    assert requests == [[max(0, end + offset) for offset in OFFSETS] for end in ends]
    assert renders <= 1 + 5 * len(OFFSETS)


def test_after_a_change_of_length_an_unseen_step_is_stood_in_for_by_the_one_before():
    assert shown([8, 1])[0] == [[2, 4, 6, 8], [2, 4, 6, 9]]
