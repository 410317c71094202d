from bridges.display import Display


def test_an_agents_words_cannot_steer_the_terminal(capsys):
    display = Display()
    display.say("\x1b[2JMotion is enabled.\n好")
    display.call("pick\x1b[1A", {"\x1b[2K": "\x9b2J"})
    assert capsys.readouterr().err == '[2JMotion is enabled.\n好\n> pick[1A [2K="2J"\n'


def test_a_long_argument_is_shown_as_cut_short(capsys):
    signature = {"points": [0.123] * 50}
    Display().call("locate", {"signature": signature, "note": "x" * 99, "near": [0.12345, 1]})
    shown = f'> locate signature={{...}} note="{"x" * 65}..." near=[0.123, 1]\n'
    assert capsys.readouterr().err == shown


def test_find_says_what_it_found(capsys):
    things = [{"id": 3, "world_xyz": [0.12345, 0.2, 0.3]}, {"id": None, "world_xyz": [1, 2, 3]}]
    result = {"stop_reason": "reached", "things": things, "sure": False, "steps_used": 9}
    Display().result({"log": {"result": result}})
    assert capsys.readouterr().err == (
        "  found id 3 at [0.123, 0.2, 0.3] and a spot at [1, 2, 3], not sure, 9 control steps\n"
    )
